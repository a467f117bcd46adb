//! The time at which a usage limit lifts, from the sentence that announces it.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ToSpan, ZonedDateTime};
use regex::{Captures, Regex};

use crate::value::parse_time;

const EXACT: &str = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)|\b1\d{9}\b";
const RELATIVE: &str = r"(?i)\b(?:in|after) ((?:\d+(?:\.\d+)? ?(?:days?|hours?|hrs?|minutes?|mins?|seconds?|secs?|ms|d|h|m|s),? ?(?:and )?)+)";
const CLOCK: &str = r"(?i)(?:resets?|again)(?: at)? (?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap]m)?(?: \((?<zone>[^)]+)\))?";

fn search<'a>(pattern: &str, text: &'a str) -> Option<Captures<'a>> {
    Regex::new(pattern).expect("the pattern is valid").captures(text)
}

/// A time with no zone is in that of `now`, since the agent runs on this machine.
pub fn find(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let exact = || parse_time(&search(EXACT, text)?[0]);
    let relative = || {
        let spelled = search(RELATIVE, text)?[1].to_lowercase().replace("and ", "");
        let span: Span = spelled.trim_end_matches([' ', ',']).parse().ok()?;
        now.timestamp().checked_add(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    exact().or_else(relative).or_else(|| on_the_clock(&search(CLOCK, text)?, now))
}

fn on_the_clock(found: &Captures<'_>, now: &ZonedDateTime) -> Option<Timestamp> {
    let part = |name: &str| found.name(name).map(|part| part.as_str());
    let now = part("zone").map_or(Some(now.clone()), |zone| Some(now.with_time_zone(TimeZone::get(zone).ok()?)))?;
    let hour: i8 = part("hour")?.parse().ok()?;
    let hour = match part("half") {
        Some(half) => hour % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 },
        None => part("minute").and(Some(hour))?,
    };
    let time = jiff::civil::Time::new(hour, part("minute").map_or(Ok(0), str::parse).ok()?, 0, 0).ok()?;
    let (date, cycle) = match part("month").zip(part("day")) {
        Some((month, day)) => {
            let year = part("year").map_or_else(|| now.year().to_string(), str::to_owned);
            (
                Date::strptime("%b %d %Y", format!("{month} {day} {year}")).ok()?,
                if part("year").is_some() { 0.days() } else { 1.year() },
            )
        }
        None => (now.date(), 1.day()),
    };
    let named = date.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?;
    // The minute that is named may have begun already.
    let passed = named.timestamp().checked_add(1.minute()).ok()? < now.timestamp();
    Some(if passed { named.checked_add(cycle).ok()? } else { named }.timestamp())
}

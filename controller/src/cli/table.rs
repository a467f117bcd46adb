//! Tables in the one style that all commands use.

use std::io::IsTerminal;

use comfy_table::{Attribute, Cell, Color, ContentArrangement, Table, presets};

use super::text::one_line;
use crate::formats::value::shorten;

const CELL_LENGTH: usize = 200;

/// Borderless, and fitted to the terminal if there is one.
pub fn table(headings: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    if anstream::AutoStream::choice(&std::io::stdout()) == anstream::ColorChoice::Never {
        let width = table.width().filter(|_| std::io::stdout().is_terminal());
        table.force_no_tty();
        if let Some(width) = width {
            table.set_width(width);
        }
    }
    table.set_header(headings.iter().map(|heading| Cell::new(heading).add_attribute(Attribute::Bold)));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table
}

/// Any text, made safe and short.
pub fn cell(text: impl AsRef<str>) -> Cell {
    Cell::new(one_line(&shorten(text.as_ref(), CELL_LENGTH)))
}

pub fn coloured(text: impl AsRef<str>, colour: Color) -> Cell {
    cell(text).fg(colour)
}

//! Who may come in: a request to one of our own names, from no other site, with a token.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use subtle::ConstantTimeEq;

use super::failure::{Failure, blocking, query};
use crate::error::Error;
use crate::ops::{Caller, Federation};

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    /// The owner's.
    pub token: String,
    federation: Federation,
    /// Cookies are shared by all ports of a host, so each federation needs its own name.
    cookie: String,
    allowed_hosts: Vec<String>,
}

#[derive(serde::Deserialize)]
struct Link {
    token: Option<String>,
}

impl Guard {
    pub fn new(federation: Federation, port: u16, allowed_hosts: Vec<String>) -> crate::Result<Self> {
        Ok(Self { token: federation.token()?, federation, cookie: format!("metasquad-{port}"), allowed_hosts })
    }

    fn is_allowed(&self, authority: &Authority) -> bool {
        self.allowed_hosts.iter().any(|name| name.eq_ignore_ascii_case(authority.host()) || authority == name.as_str())
    }

    /// Any other name may be a site that has pointed its DNS at this machine.
    fn is_ours(&self, authority: &Authority) -> bool {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
            || self.is_allowed(authority)
    }

    async fn holder(&self, token: String) -> Result<Option<Caller>, Failure> {
        if token.as_bytes().ct_eq(self.token.as_bytes()).into() {
            return Ok(Some(Caller::owner()));
        }
        let federation = self.federation.clone();
        Ok(blocking(move || federation.caller_with(&token)).await?)
    }

    /// Returns who asks, and their token if it came in the address and so belongs in a cookie.
    async fn check(&self, headers: &HeaderMap, link: Option<&str>) -> Result<(Caller, Option<String>), Failure> {
        let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let refuse =
            |status, why: &str, hint: &str| Err(Failure { status, error: Error::refused(why).with_hint(hint) });
        let Some(host) = text(header::HOST).and_then(|host| host.parse().ok()).filter(|host| self.is_ours(host)) else {
            return refuse(
                StatusCode::FORBIDDEN,
                "the Host header names no address of this server",
                "a proxy's name goes in --allow-host",
            );
        };
        let is_own = |origin: &str| {
            let site = origin.split_once("://").and_then(|(_, site)| site.parse::<Authority>().ok());
            site.is_some_and(|site| site == host || self.is_allowed(&site))
        };
        if !text(header::ORIGIN).is_none_or(is_own) {
            return refuse(
                StatusCode::FORBIDDEN,
                "the request comes from another site",
                "call the API from a program, or from the dashboard",
            );
        }
        let bearer = text(header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let linked = query(link).ok().and_then(|Link { token }| token);
        let remembered = CookieJar::from_headers(headers).get(&self.cookie).map(|cookie| cookie.value().to_owned());
        for token in [linked.clone(), bearer.map(|(_, token)| token.to_owned()), remembered].into_iter().flatten() {
            if let Some(caller) = self.holder(token.clone()).await? {
                return Ok((caller, linked.filter(|linked| *linked == token)));
            }
        }
        refuse(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong",
            "open the address that `metasquad serve` prints, or send its token as a bearer token",
        )
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let mut response = match guard.check(&head.headers, head.uri.query()).await {
        Ok((caller, linked)) => {
            let cookie = |token| {
                Cookie::build((guard.cookie.clone(), token)).path("/").http_only(true).same_site(SameSite::Strict)
            };
            head.extensions.insert(caller);
            (linked.map(|token| CookieJar::new().add(cookie(token))), next.run(Request::from_parts(head, body)).await)
                .into_response()
        }
        Err(failure) => {
            let challenge =
                (failure.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
            let is_browser =
                head.headers.get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
            let body = if is_browser {
                (failure.status, super::pages::refusal(&failure.error)).into_response()
            } else {
                failure.into_response()
            };
            (challenge, body).into_response()
        }
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

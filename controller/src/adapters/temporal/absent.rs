//! A build without Temporal refuses, and says how to get one with it.

use std::convert::Infallible;

use super::{Incoming, Pool, Posting, Server};
use crate::error::{Error, Result};

fn missing() -> Error {
    Error::refused("this build of metasquad has no support for workers").with_hint(
        "install one that has, from the source: cargo install --locked --path controller --features temporal",
    )
}

pub fn require() -> Result<()> {
    Err(missing())
}

pub struct Tether(Infallible);

impl Tether {
    pub fn open(_: Server, _: Posting) -> Result<Self> {
        Err(missing())
    }

    pub async fn next(&mut self) -> Result<Incoming> {
        match self.0 {}
    }

    pub fn close(self, _: bool) {
        match self.0 {}
    }
}

pub fn check(_: &Server) -> Result<()> {
    Err(missing())
}

pub fn withdraw(_: &Server, _: &str) -> Result<()> {
    Err(missing())
}

pub async fn serve(_: &Server, _: Pool, _: impl FnOnce(), _: impl Future<Output = ()>) -> Result<()> {
    Err(missing())
}

//! Accepts Go's flag syntax, which existing manifests and charts use.

use std::{
    ffi::OsString,
    net::{SocketAddr, ToSocketAddrs, UdpSocket},
};

/// Rewrites long flags that start with one dash, as Go allows, to start with two. Values and subcommands are not
/// changed.
pub fn translate(command: &clap::Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let mut rest = words.iter_mut().skip(1);
    while let Some(word) = rest.next() {
        let Some(flag) = word.to_str().and_then(|word| word.strip_prefix('-')) else { break };
        let flag = flag.strip_prefix('-').unwrap_or(flag).to_owned();
        let name = flag.split('=').next().unwrap_or_default();
        let known = command.get_arguments().find(|argument| argument.get_long() == Some(name));
        if known.is_some() || name == "help" {
            *word = format!("--{flag}").into();
        }
        if known.is_some_and(|argument| !argument.is_require_equals_set()) && !flag.contains('=') {
            rest.next();
        }
    }
    words
}

/// Why the value of a flag cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlagError {
    /// The value is not a boolean.
    #[error("write true or false")]
    NotABoolean,
    /// The value is not an address to listen on.
    #[error("write :port or host:port, or 0 for none")]
    NotAnAddress,
}

/// Parses a boolean in any spelling that Go's `flag` package accepts.
pub fn boolean(text: &str) -> Result<bool, FlagError> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(FlagError::NotABoolean),
    }
}

/// The address to listen on, or `None` if the listener is turned off.
#[derive(Clone, Copy, Debug)]
pub struct Listener(pub Option<SocketAddr>);

/// Parses a listen address: `0` for no listener, `:port` for every interface, or `host:port`.
pub fn listener(text: &str) -> Result<Listener, FlagError> {
    if text == "0" {
        return Ok(Listener(None));
    }
    let address = if text.starts_with(':') { format!("{}{text}", every_address()) } else { text.to_owned() };
    let address = address.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.map(|address| Listener(Some(address))).ok_or(FlagError::NotAnAddress)
}

/// Returns the address that stands for every interface. As in Go, it covers both IP families if the kernel has IPv6.
fn every_address() -> &'static str {
    if UdpSocket::bind("[::]:0").is_ok() { "[::]" } else { "0.0.0.0" }
}

/// Lets `#[arg(switch = ())]` declare a Go-style boolean flag, which is written bare, or with `=true` or `=false`.
pub trait Switch {
    /// Makes this argument a Go-style boolean flag that defaults to false.
    #[must_use]
    fn switch(self, _: ()) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, (): ()) -> Self {
        self.action(clap::ArgAction::Set)
            .value_name("BOOL")
            .value_parser(boolean)
            .num_args(0..=1)
            .require_equals(true)
            .default_value("false")
            .default_missing_value("true")
            .hide_default_value(true)
    }
}

/// The flags of the Go operator that have no meaning here.
#[derive(clap::Args)]
pub struct IgnoredFlags {
    /// Accepted and ignored
    #[arg(long, value_name = "IMAGE")]
    launcher_image: Option<String>,
}

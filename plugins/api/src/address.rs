//! The URLs, broker addresses and networks that a spec names.
//!
//! These parsers are stricter than a browser's, which repairs malformed URLs. celld and the NetworkPolicy must read an
//! address in the same way.

use std::net::{IpAddr, Ipv6Addr};

/// Clouds serve a node's own credentials and settings at these addresses: most clouds at the first, then GKE's metadata
/// server, Azure's platform endpoint, Alibaba Cloud, and AWS and Google Cloud over IPv6.
pub const METADATA_ADDRESSES: [&str; 6] = [
    "169.254.169.254/32",
    "169.254.169.252/32",
    "168.63.129.16/32",
    "100.100.100.200/32",
    "fd00:ec2::254/128",
    "fd20:ce::254/128",
];

/// GKE's workload identity is served at these addresses and TCP ports, the first with Dataplane V2.
pub const GKE_METADATA_SERVERS: [(&str, i32); 2] = [("169.254.169.254/32", 80), ("169.254.169.252/32", 988)];

/// With NodeLocal DNSCache and on EKS Auto Mode, a process on the node answers queries, so no Pod selector matches. It
/// answers at the DNS Service's address, which is in one of the private ranges or is GKE's default, or at one of the two
/// usual link-local addresses. The part of 100.64.0.0/10 with Alibaba Cloud's metadata address is left out.
pub const NODE_DNS_NETWORKS: [&str; 7] = [
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/11",
    "34.118.224.10/32",
    "169.254.20.10/32",
    "169.254.25.10/32",
];

/// Holds the parts of an `http` or `https` URL that has no credentials, query or fragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HttpUrl<'a> {
    /// True if the scheme is `https`.
    pub secure: bool,
    /// The host is a name or an address, without brackets.
    pub host: &'a str,
    /// The port is the one in the URL, or else the scheme's default.
    pub port: u16,
    /// The path is empty or starts with a slash.
    pub path: &'a str,
}

impl<'a> HttpUrl<'a> {
    /// Splits a URL, or says what is wrong with it.
    pub fn parse(url: &'a str) -> Result<Self, &'static str> {
        let (secure, rest) = match url.split_once("://") {
            Some(("https", rest)) => (true, rest),
            Some(("http", rest)) => (false, rest),
            _ => return Err("does not start with http:// or https://"),
        };
        if rest.contains(['?', '#']) {
            return Err("has a query or a fragment");
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("holds credentials");
        }
        let is_escape = |after: &str| after.get(..2).is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()));
        if path.bytes().any(|b| b.is_ascii_control()) || !path.split('%').skip(1).all(is_escape) {
            return Err("has a control character or a stray % in its path");
        }
        let (host, port) = split_authority(authority)?;
        Ok(Self { secure, host, port: port.unwrap_or(if secure { 443 } else { 80 }), path })
    }
}

/// Splits `host:port`, or says what is wrong with it.
pub fn host_and_port(address: &str) -> Result<(&str, u16), &'static str> {
    let (host, port) = split_authority(address)?;
    Ok((host, port.ok_or("has no port")?))
}

fn split_authority(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    let (host, port) = if let Some(bracketed) = authority.strip_prefix('[') {
        let closed = bracketed.split_once(']').filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok());
        closed.ok_or("has no IPv6 address between its brackets")?
    } else {
        let (host, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));
        if host.contains(':') {
            return Err("has a colon in its host, as only an IPv6 address in brackets may");
        }
        if host.contains(|c: char| c.is_ascii_control() || " \\[]%^`{|}/".contains(c)) {
            return Err("has a character that no host name has");
        }
        (host, port)
    };
    if host.is_empty() {
        return Err("has no host");
    }
    if matches!(port, "" | ":") {
        return Ok((host, None));
    }
    let digits = port.strip_prefix(':').filter(|digits| digits.bytes().all(|b| b.is_ascii_digit()));
    let port = digits.and_then(|digits| digits.parse().ok()).filter(|port| *port > 0);
    Ok((host, Some(port.ok_or("has a port outside 1 to 65535")?)))
}

/// Holds an IP address with a prefix length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr {
    /// The address is kept as it was written, including any host bits.
    pub address: IpAddr,
    host_bits: u32,
}

impl Cidr {
    /// Reads `address/length`.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, written) = text.split_once('/')?;
        // Network plugins disagree on whether `::ffff:10.0.0.1` is an IPv4 address, so that form is refused.
        let address = address.parse::<IpAddr>().ok().filter(|address| *address == address.to_canonical())?;
        let length = written.parse::<u32>().ok().filter(|length| length.to_string() == written)?;
        let address_bits: u32 = if address.is_ipv4() { 32 } else { 128 };
        Some(Self { address, host_bits: address_bits.checked_sub(length)? })
    }

    /// Returns true if the range has exactly one address.
    pub fn is_single(self) -> bool {
        self.host_bits == 0
    }

    /// Returns true if the address is the first of its network.
    pub fn is_network(self) -> bool {
        bits(self.address).trailing_zeros() >= self.host_bits
    }

    /// Returns true if the network has this address.
    pub fn contains(self, address: IpAddr) -> bool {
        let network_of = |address| bits(address).checked_shr(self.host_bits);
        self.address.is_ipv4() == address.is_ipv4() && network_of(self.address) == network_of(address)
    }

    /// Returns true if the network is wider than /8, or for IPv6 wider than /16. No private IPv4 network is that wide.
    pub fn is_very_wide(self) -> bool {
        self.host_bits > if self.address.is_ipv4() { 24 } else { 112 }
    }

    /// Returns those of [`METADATA_ADDRESSES`] that the network has.
    pub fn metadata_addresses(self) -> Vec<&'static str> {
        let is_inside = |text: &&str| Self::parse(text).is_some_and(|single| self.contains(single.address));
        METADATA_ADDRESSES.into_iter().filter(is_inside).collect()
    }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

//! Chooses the proxy for the API server, by kubectl's rules.

use std::net::IpAddr;

use anyhow::{Context, Result};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// Returns the proxy through which to reach `server`. A proxy that the kubeconfig names is always used. One that a
/// variable names is not used for this machine, nor for a host in `NO_PROXY`.
pub fn choose(server: &Uri, named: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>> {
    if let Some(proxy) = named {
        return parse(proxy).context("its proxy-url is not a URL").map(Some);
    }
    let in_either_case = |name: &str| {
        [name.to_owned(), name.to_lowercase()].iter().filter_map(|name| variable(name)).find(|value| !value.is_empty())
    };
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(proxy) = in_either_case(name) else { return Ok(None) };
    if is_loopback(server) || is_listed(server, &in_either_case("NO_PROXY").unwrap_or_default()) {
        return Ok(None);
    }
    parse(&proxy).with_context(|| format!("{name} is not a URL")).map(Some)
}

fn parse(proxy: &str) -> Result<Uri> {
    Ok(if proxy.contains("://") { proxy.parse()? } else { format!("http://{proxy}").parse()? })
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_listed(server: &Uri, no_proxy: &str) -> bool {
    let default_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    no_proxy.split(',').map(str::trim).any(|entry| {
        // The matcher knows addresses, ranges and domains, but neither a port nor a leading star.
        let host = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']);
        entry == "*" || Matcher::builder().all("http://proxy").no(host).build().intercept(server).is_none()
    })
}

#[cfg(test)]
mod tests {
    use super::choose;

    fn proxy(server: &str, named: Option<&str>, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        choose(&server.parse().expect("a URL"), named, variable).expect("a proxy").map(|url| url.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, no_proxy, is_proxied) in [
            ("https://api.example.com", "", true),
            ("https://api.example.com", "*", false),
            ("https://10.1.2.3", "a, *", false),
            ("https://api.example.com", "example.com", false),
            ("https://api.example.com", "localhost,,<local>, .example.com,", false),
            ("https://API.example.com", "*.example.com", false),
            ("https://api.example.com", "ample.com", true),
            ("https://api.example.com", "api.example.com:443", false),
            ("https://api.example.com:6443", "api.example.com:443", true),
            ("https://10.1.2.3:6443", "10.0.0.0/8", false),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", false),
            ("https://10.1.2.3:6443", "192.168.0.0/16", true),
            ("https://[fd00::1]:6443", "fd00::/8", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", false),
            ("https://127.0.0.1:6443", "", false),
            ("https://localhost:6443", "", false),
        ] {
            let chosen = proxy(server, None, &[("HTTPS_PROXY", "proxy:3128"), ("no_proxy", no_proxy)]);
            assert_eq!(chosen.as_deref(), is_proxied.then_some("http://proxy:3128/"), "{server} {no_proxy}");
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_wins_and_each_scheme_has_its_own_variable() {
        let variables = [("https_proxy", "http://a"), ("HTTPS_PROXY", ""), ("NO_PROXY", "x")];
        assert_eq!(proxy("https://x", Some("socks5://b:1080"), &variables).as_deref(), Some("socks5://b:1080/"));
        assert_eq!(proxy("https://y", None, &variables).as_deref(), Some("http://a/"));
        assert_eq!(proxy("http://y", None, &variables), None);
    }
}

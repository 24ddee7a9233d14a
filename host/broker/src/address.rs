//! Which addresses a granted origin may stand for, and the HTTP clients that keep to that.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::SetupError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A `fetch` is not sent twice, so it must not pick a connection just as the server closes it. Gunicorn's last 2 s.
const GUARDED_IDLE_TIME: Duration = Duration::from_secs(1);
/// No one can register a name below these, so granting one is granting a machine on the user's own network.
const PRIVATE_SUFFIXES: [&str; 4] = [".local", ".internal", ".home.arpa", ".svc"];

/// The scheme, host and port of `url`, in the one spelling by which requests are compared with grants.
pub fn origin_of(url: &str) -> Result<String, SetupError> {
    Ok(parse(url, &format!("`{}`", without_userinfo(url)))?.origin().ascii_serialization())
}

/// Reads an HTTP address. `setting` names it in errors, which never repeat it, as it may hold a password.
pub(crate) fn parse(url: &str, setting: &str) -> Result<Url, SetupError> {
    let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(SetupError::invalid(setting, "is not an address; write one such as https://api.example.com"));
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err(SetupError::invalid(setting, "holds a user name or password; send it as a header with `secrets`"));
    }
    if url.host_str().is_some_and(|host| host.contains(['*', '{', '}'])) {
        return Err(SetupError::invalid(setting, "has a pattern for a host; name each host in full"));
    }
    Ok(url)
}

fn without_userinfo(url: &str) -> &str {
    url.rsplit('@').next().unwrap_or(url)
}

/// The address that `url` spells out, if it has no host name.
pub(crate) fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum AddressScope {
    Public,
    Private,
    Loopback,
    /// Link-local, where clouds serve credentials, and all that is not an ordinary host.
    Special,
}

fn scope_of_address(address: IpAddr) -> AddressScope {
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into();
    match address.to_canonical() {
        address if address.is_loopback() => AddressScope::Loopback,
        IpAddr::V4(address) => match address.octets() {
            [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] | [100, 100, 100, 200] | [168, 63, 129, 16] => {
                AddressScope::Special
            }
            [10, ..] | [172, 16..32, ..] | [192, 168, ..] | [100, 64..128, ..] | [198, 18..20, ..] => {
                AddressScope::Private
            }
            _ => AddressScope::Public,
        },
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => scope_of_address(v4(high, low)),
            [0xfd00, 0xec2, ..] => AddressScope::Special,
            [0xfc00..0xfe00, ..] => AddressScope::Private,
            [0x2000..0x4000, ..] => AddressScope::Public,
            _ => AddressScope::Special,
        },
    }
}

fn scope_of_name(name: &str) -> AddressScope {
    if name == "localhost" || name.ends_with(".localhost") {
        AddressScope::Loopback
    } else if !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
        AddressScope::Private
    } else {
        AddressScope::Public
    }
}

/// Whether the granted host `name` may be dialled at `address`. `named` are the addresses that grants spell out.
fn may_dial(name: &str, address: IpAddr, named: &[IpAddr]) -> bool {
    named.contains(&address)
        || matches!(
            (scope_of_name(name), scope_of_address(address)),
            (AddressScope::Public | AddressScope::Private, AddressScope::Public)
                | (AddressScope::Private, AddressScope::Private)
                | (AddressScope::Private | AddressScope::Loopback, AddressScope::Loopback)
        )
}

/// A granted name led only to addresses that the grant does not cover.
#[derive(Debug, thiserror::Error)]
#[error("{name} is at {address}, which is not a public address; to allow it, grant that address too in `allow.http`")]
pub(crate) struct Forbidden {
    name: String,
    address: IpAddr,
}

/// Checks inside the resolver, so that the address that was checked is the one dialled.
struct Guard {
    host: String,
    named: Vec<IpAddr>,
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (name, named) = (name.as_str().to_owned(), self.named.clone());
        // The only other name that this client looks up is the user's proxy.
        let is_proxy = name != self.host;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (allowed, refused): (Vec<SocketAddr>, _) =
                found.partition(|socket| is_proxy || may_dial(&name, socket.ip(), &named));
            match refused.first() {
                Some(socket) if allowed.is_empty() => Err(Forbidden { name, address: socket.ip() }.into()),
                _ => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

/// The connections to one origin. They follow no redirect, as that would carry keys to another host.
pub(crate) struct Connections {
    url: Url,
    guard: Option<Arc<Guard>>,
    client: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl Connections {
    /// For an endpoint that the user chose, wherever it is.
    pub fn trusted(url: &Url) -> Self {
        Self { url: url.clone(), guard: None, client: OnceLock::new() }
    }

    /// For an origin that a plugin was granted.
    pub fn guarded(url: &Url, named: Vec<IpAddr>) -> Self {
        let guard = Guard { host: url.host_str().unwrap_or_default().to_owned(), named };
        Self { guard: Some(Arc::new(guard)), ..Self::trusted(url) }
    }

    /// The client, which is built on first use because reading the system's certificates is slow.
    pub fn client(&self) -> Result<&reqwest::Client, &reqwest::Error> {
        let build = || {
            let mut builder = scorebox_http::client_builder(CONNECT_TIMEOUT);
            let by_name = || scope_of_name(self.url.host_str().unwrap_or_default());
            if literal(&self.url).map_or_else(by_name, scope_of_address) == AddressScope::Loopback {
                builder = builder.no_proxy();
            }
            if self.url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            if let Some(guard) = &self.guard {
                builder = builder.dns_resolver(guard.clone()).pool_idle_timeout(GUARDED_IDLE_TIME);
            }
            builder.build()
        };
        self.client.get_or_init(build).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dials(name: &str, address: &str) -> bool {
        may_dial(name, address.parse().unwrap(), &[])
    }

    #[test]
    fn an_origin_has_one_spelling() {
        for url in ["https://API.example.com", "https://api.example.com:443/v1?x=1", "HTTPS://api.example.com/"] {
            assert_eq!(origin_of(url).unwrap(), "https://api.example.com");
        }
        assert_eq!(origin_of("http://0x7f.1:8080/").unwrap(), "http://127.0.0.1:8080");
        assert_eq!(origin_of(r"https://a.example\@b.example/").unwrap(), "https://a.example");
    }

    #[test]
    fn what_is_not_an_origin_is_refused_without_its_password() {
        for url in ["api.example.com", "file:///etc/hosts", "https://*.example.com", "https://me:hunter2@example.com"] {
            assert!(!origin_of(url).unwrap_err().to_string().contains("hunter2"));
        }
    }

    #[test]
    fn a_public_name_leads_to_public_addresses_only() {
        let inside = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 \
                      169.254.169.254 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd12::1 ff02::1 ::ffff:10.0.0.1 \
                      ::10.0.0.1 64:ff9b::7f00:1 2002:a9fe:a9fe::";
        for address in inside.split(' ') {
            assert!(!dials("api.example.com", address), "{address}");
        }
        for address in ["93.184.216.34", "172.32.0.1", "100.128.0.1", "2606:2800::1", "64:ff9b::5db8:d822"] {
            assert!(dials("api.example.com", address), "{address}");
        }
    }

    #[test]
    fn a_grant_can_name_a_local_machine() {
        assert!(dials("localhost", "::1") && !dials("localhost", "10.0.0.1"));
        assert!(dials("app", "172.18.0.2") && dials("app.prod.internal", "10.0.0.1"));
        assert!(!dials("app.internal", "169.254.169.254") && !dials("app.internal", "fd00:ec2::254"));
        let address = "10.0.0.5".parse().unwrap();
        assert!(may_dial("app.example.com", address, &[address]));
    }
}

//! The settings of a [`RedisStore`](super::RedisStore), and the values derived from them.

use std::fmt;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    RedisConnectionInfo, TlsCertificates,
};

use super::RedisConnectError;

/// Redis rejects an expiry that overflows its clock.
const MAX_DURATION: Duration = Duration::from_secs(u32::MAX as u64);

/// The settings of a [`RedisStore`](super::RedisStore) that are not part of its URL.
///
/// ```no_run
/// let mut options = wire_serve::store::RedisOptions::default();
/// options.tls_ca = Some(std::fs::read("ca.pem")?);
/// options.tls_certificate = Some(std::fs::read("client.pem")?);
/// options.tls_key = Some(std::fs::read("client.key")?);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct RedisOptions {
    /// Turns and readers survive any Redis outage shorter than this. A dead replica's sessions stay
    /// locked for up to 3 seconds longer. The default is 6 seconds and the minimum is 1.
    pub lease: Duration,
    /// The PEM certificates to trust in place of the system's.
    pub tls_ca: Option<Vec<u8>>,
    /// The PEM certificate chain with which to authenticate to Redis.
    pub tls_certificate: Option<Vec<u8>>,
    /// The PEM private key of `tls_certificate`.
    pub tls_key: Option<Vec<u8>>,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { lease: Duration::from_secs(6), tls_ca: None, tls_certificate: None, tls_key: None }
    }
}

/// Omits the key material.
impl fmt::Debug for RedisOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisOptions").field("lease", &self.lease).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// The interval at which leases and readers' presence are renewed.
    pub heartbeat: Duration,
    /// How long after its last renewal an owner or a reader stops retrying. An outage may begin
    /// just before a renewal, so this exceeds the lease by a heartbeat and the time to reconnect.
    pub retry_timeout: Duration,
    /// The expiry of a lease or a presence. It leaves an owner that has timed out the time to stop
    /// its harness before another replica can start a turn.
    pub lease_ttl: Duration,
    /// How long a server that may have lost leases starts no turn, so that owners can restore them.
    pub grace_period: Duration,
    /// The expiry of a live run's keys.
    pub live_run_ttl: Duration,
    /// The expiry of an ended run's keys. It leaves readers time to finish if nothing is retained.
    pub ended_run_ttl: Duration,
}

impl Timing {
    pub fn new(lease: Duration, retention_time: Duration) -> Result<Self, RedisConnectError> {
        const SECOND: Duration = Duration::from_secs(1);
        if !(SECOND..=MAX_DURATION).contains(&lease) {
            return Err(invalid(format!(
                "the lease is {lease:?}; expected 1s to {MAX_DURATION:?}"
            )));
        }
        let heartbeat = (lease / 3).min(2 * SECOND);
        let (lease_ttl, retention_time) =
            (lease + heartbeat + SECOND, retention_time.min(MAX_DURATION));
        Ok(Self {
            heartbeat,
            retry_timeout: lease + heartbeat + SECOND / 4,
            lease_ttl,
            grace_period: heartbeat + SECOND,
            live_run_ttl: retention_time + lease_ttl,
            ended_run_ttl: retention_time + SECOND,
        })
    }
}

/// A parsed URL, with the TLS settings.
pub(super) struct Endpoint {
    /// The credentials, database and TLS settings of the servers that store data.
    info: ConnectionInfo,
    /// The URL's own address, then those of its `node` parameters.
    pub seeds: Vec<ConnectionAddr>,
    /// The name under which the seeds, which are then Sentinels, monitor the primary.
    pub sentinel_service: Option<String>,
    sentinel_settings: RedisConnectionInfo,
}

impl Endpoint {
    pub fn parse(url: &str, options: RedisOptions) -> Result<Self, RedisConnectError> {
        // Each token is a small write that must not wait for the next.
        let no_delay = TcpSettings::default().set_nodelay(true);
        let info = configure_tls(url.into_connection_info()?.set_tcp_settings(no_delay), options)?;
        let mut endpoint = Self {
            seeds: vec![info.addr().clone()],
            info,
            sentinel_service: None,
            sentinel_settings: RedisConnectionInfo::default(),
        };
        for (name, value) in redis::parse_redis_url(url).iter().flat_map(|url| url.query_pairs()) {
            let settings = &mut endpoint.sentinel_settings;
            match &*name {
                "sentinel" => endpoint.sentinel_service = Some(value.into_owned()),
                "sentinel_username" => *settings = settings.clone().set_username(value),
                "sentinel_password" => *settings = settings.clone().set_password(value),
                "node" => {
                    let (host, port) = parse_host_and_port(&value).ok_or_else(|| {
                        invalid(format!("the URL has node={value:?}; expected HOST:PORT"))
                    })?;
                    endpoint.seeds.push(endpoint.build_address(host, port));
                }
                _ => {}
            }
        }
        Ok(endpoint)
    }

    /// Returns the address of another server, with the URL's TLS settings.
    pub fn build_address(&self, host: &str, port: u16) -> ConnectionAddr {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host: tls_host, port: tls_port, .. } => {
                (*tls_host, *tls_port) = (host.to_owned(), port);
            }
            plain => *plain = ConnectionAddr::Tcp(host.to_owned(), port),
        }
        address
    }

    /// A Sentinel has credentials of its own, and no database.
    pub fn build_client(&self, address: ConnectionAddr, is_sentinel: bool) -> Client {
        let mut info = self.info.clone().set_addr(address);
        if is_sentinel {
            info = info.set_redis_settings(self.sentinel_settings.clone());
        }
        Client::open(info).expect("a `ConnectionInfo` needs no parsing")
    }
}

fn parse_host_and_port(text: &str) -> Option<(&str, u16)> {
    let (host, port) = text.rsplit_once(':').filter(|(host, _)| !host.is_empty())?;
    Some((host.trim_matches(['[', ']']), port.parse().ok()?))
}

fn configure_tls(
    info: ConnectionInfo,
    RedisOptions { tls_ca, tls_certificate, tls_key, .. }: RedisOptions,
) -> Result<ConnectionInfo, RedisConnectError> {
    // The redis crate would read such a file as an empty list.
    for (name, pem) in [("CA", &tls_ca), ("client", &tls_certificate)] {
        if pem.as_ref().is_some_and(|pem| memchr::memmem::find(pem, b"BEGIN CERT").is_none()) {
            return Err(invalid(format!("the {name} certificate has no PEM `CERTIFICATE` block")));
        }
    }
    let client_tls = match (tls_certificate, tls_key) {
        (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
        (None, None) => None,
        _ => return Err(invalid("a client certificate and its key must be set together")),
    };
    if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
        // Left to choose, rustls panics if any crate of the build has turned on *ring* too.
        // An error means that the application has chosen a provider, which serves as well.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    if client_tls.is_none() && tls_ca.is_none() {
        return Ok(info);
    }
    let client = Client::build_with_tls(info, TlsCertificates { client_tls, root_cert: tls_ca });
    Ok(client.map_err(|error| invalid(error.to_string()))?.get_connection_info().clone())
}

pub(super) fn invalid(message: impl Into<String>) -> RedisConnectError {
    RedisConnectError::InvalidOptions(message.into())
}

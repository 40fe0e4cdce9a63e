//! The options that select and configure the run store.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use wire_serve::store::{MemoryStore, RedisConnectError, RedisOptions, RedisStore, Retention};
use wire_serve::{Builder, Issuer};

pub const REDIS_URL_VARIABLE: &str = "WIRE_REDIS_URL";

#[derive(clap::Args)]
#[command(next_help_heading = "Store")]
pub struct StoreArgs {
    /// Share runs with other replicas through Redis or Valkey
    #[arg(long, value_name = "URL", env = REDIS_URL_VARIABLE, hide_env_values = true)]
    redis: Option<String>,
    /// The longest Redis outage that running turns survive
    #[arg(long, value_name = "SECS", default_value_t = RedisOptions::default().lease.as_secs())]
    redis_lease: u64,
    /// Trust these PEM certificates for rediss://, in place of the system's
    #[arg(long, value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// Authenticate to Redis with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "redis_key")]
    redis_cert: Option<PathBuf>,
    /// The PEM private key of --redis-cert
    #[arg(long, value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
    /// How long an ended run can be read again
    #[arg(long, value_name = "SECS", default_value_t = Retention::default().time.as_secs())]
    retain: u64,
    /// How much of one run is kept
    #[arg(long, value_name = "BYTES", default_value_t = Retention::default().run_bytes)]
    retain_run_bytes: usize,
    /// How much of all this server's runs is kept
    #[arg(long, value_name = "BYTES", default_value_t = Retention::default().total_bytes)]
    retain_total_bytes: usize,
    /// How many run ids this server remembers; one subject may use half
    #[arg(long, value_name = "N", default_value_t = Retention::default().run_count)]
    retain_runs: usize,
}

impl StoreArgs {
    /// Sets the selected store on `builder`. `key_file` is the source of `issuer`, for errors.
    pub async fn attach_store(
        &self,
        builder: Builder,
        issuer: &Issuer,
        key_file: &Path,
    ) -> Result<Builder> {
        let mut retention = Retention::default();
        retention.time = Duration::from_secs(self.retain);
        retention.run_bytes = self.retain_run_bytes;
        retention.total_bytes = self.retain_total_bytes;
        retention.run_count = self.retain_runs;

        // Deployment templates set a variable to the empty string to unset it.
        let Some(url) = self.redis.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(builder.store(MemoryStore::new(retention)));
        };
        let mut options = RedisOptions::default();
        options.lease = Duration::from_secs(self.redis_lease);
        options.tls_ca = read_pem_file("--redis-ca", self.redis_ca.as_deref())?;
        options.tls_certificate = read_pem_file("--redis-cert", self.redis_cert.as_deref())?;
        options.tls_key = read_pem_file("--redis-key", self.redis_key.as_deref())?;
        match RedisStore::connect_with(url, issuer, retention, options).await {
            Ok(store) => Ok(builder.store(store)),
            Err(error @ RedisConnectError::KeyMismatch { .. }) => Err(anyhow::Error::new(error)
                .context(format!("cannot use --redis with --key-file {}", key_file.display()))),
            Err(error) => Err(error.into()),
        }
    }
}

fn read_pem_file(option: &str, path: Option<&Path>) -> Result<Option<Vec<u8>>> {
    let read = |path: &Path| {
        fs::read(path).with_context(|| format!("cannot read {option} {}", path.display()))
    };
    path.map(read).transpose()
}

//! A Redis server on loopback, and what it has used.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use redis::{Client, InfoDict, RedisResult};

pub struct Redis {
    process: Child,
    pub url: String,
}

impl Redis {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()])
            .stdout(Stdio::null())
            .spawn()
            .expect("redis-server is installed");
        let server = Self { process, url: format!("redis://127.0.0.1:{port}") };
        let is_up = |_| {
            thread::sleep(Duration::from_millis(20));
            server.info().is_ok()
        };
        assert!((0..500).any(is_up), "redis-server did not start");
        server
    }

    fn info(&self) -> RedisResult<InfoDict> {
        redis::cmd("INFO").query(&mut Client::open(self.url.as_str())?)
    }

    pub fn version(&self) -> String {
        self.info().unwrap().get("redis_version").unwrap()
    }

    /// The sum of some of `INFO`'s figures.
    pub fn used(&self, names: &[&str]) -> f64 {
        let info = self.info().unwrap();
        names.iter().map(|name| info.get::<f64>(name).unwrap()).sum()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

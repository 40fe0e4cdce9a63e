//! The store suite, on the memory store. `tests/redis.rs` runs it on Redis.

use wire_serve::store::{MemoryStore, Retention};

mod suite;

async fn replicas(retention: Retention) -> [MemoryStore; 2] {
    let store = MemoryStore::new(retention);
    [store.clone(), store]
}

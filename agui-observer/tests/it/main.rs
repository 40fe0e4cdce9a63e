//! Tests of the public API.

mod consumer;
mod observer;
mod render;

//! The edge as its clients see it, over loopback.

mod backpressure;
mod endings;
mod envelopes;
mod identity;
mod lines;
mod log;
mod rejoin;
mod requests;
mod secrets;
mod socket;
mod socket_frames;
mod timeouts;
mod turns;
mod uploads;

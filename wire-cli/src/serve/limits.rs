//! The options that set the edge's [`Limits`].

use std::time::Duration;

use wire_serve::Limits;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitArgs {
    /// Turns at once, in all
    #[arg(long, value_name = "N", default_value_t = Limits::default().turns)]
    max_turns: usize,
    /// Turns at once for one subject
    #[arg(long, value_name = "N", default_value_t = Limits::default().turns_per_subject)]
    max_turns_per_subject: usize,
    /// The largest request body
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().body_bytes)]
    max_body_bytes: usize,
    /// The inputs of all uploads and running turns; at least 4 times --max-body-bytes
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().input_bytes)]
    max_input_bytes: usize,
    /// The same for one subject; at least twice --max-body-bytes
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().input_bytes_per_subject)]
    max_input_bytes_per_subject: usize,
    /// The largest harness line or event
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().event_bytes)]
    max_event_bytes: usize,
    /// How long a turn may run; 0 disables this and the other timeouts
    #[arg(long, value_name = "SECS", value_parser = parse_timeout)]
    #[arg(default_value = format_seconds(Limits::default().turn_timeout))]
    turn_timeout: Duration,
    /// How long a harness may print nothing to stdout
    #[arg(long, value_name = "SECS", value_parser = parse_timeout)]
    #[arg(default_value = format_seconds(Limits::default().idle_timeout))]
    idle_timeout: Duration,
    /// How long a harness may run after its terminal event, to save its state
    #[arg(long, value_name = "SECS", value_parser = parse_timeout)]
    #[arg(default_value = format_seconds(Limits::default().wind_down))]
    wind_down: Duration,
    /// How long a request's head may take, or its body fall behind 1 KiB/s
    #[arg(long, value_name = "SECS", value_parser = parse_timeout)]
    #[arg(default_value = format_seconds(Limits::default().request_timeout))]
    request_timeout: Duration,
    /// How long a client may accept no data
    #[arg(long, value_name = "SECS", value_parser = parse_timeout)]
    #[arg(default_value = format_seconds(Limits::default().stall))]
    stall_timeout: Duration,
}

impl LimitArgs {
    pub fn to_limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.turns = self.max_turns;
        limits.turns_per_subject = self.max_turns_per_subject;
        limits.body_bytes = self.max_body_bytes;
        limits.input_bytes = self.max_input_bytes;
        limits.input_bytes_per_subject = self.max_input_bytes_per_subject;
        limits.event_bytes = self.max_event_bytes;
        limits.turn_timeout = self.turn_timeout;
        limits.idle_timeout = self.idle_timeout;
        limits.wind_down = self.wind_down;
        limits.request_timeout = self.request_timeout;
        limits.stall = self.stall_timeout;
        limits
    }
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| time.as_secs() <= u32::MAX.into())
        .ok_or("expected seconds, such as 30 or 0.5")
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    parse_seconds(text).map(|timeout| if timeout.is_zero() { Duration::MAX } else { timeout })
}

/// clap takes a default as a static string.
fn format_seconds(duration: Duration) -> &'static str {
    duration.as_secs().to_string().leak()
}

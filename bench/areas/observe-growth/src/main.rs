//! Each feature at a usual size and at ten times that: time, peak memory and their growth.

mod work;

use std::time::{Duration, Instant};
use std::{env, fs};

use agui_observer::{Framed, Item, Observer};
use cpu_time::ThreadTime;
use timing::text;
use wire_core::Framing;

use self::work::{ROWS, Work, many};

/// An argument picks the rows whose titles contain it.
fn main() {
    let wanted = env::args().nth(1).unwrap_or_default();
    footprint();
    println!("CPU time, peak heap and page faults: at the usual size, then at ten times that");
    for (title, size, prepare) in ROWS.iter().filter(|row| row.0.contains(&wanted)) {
        let [usual, large] = [*size, 10 * size].map(|n| measure(prepare(n)));
        let growth = large.time.div_duration_f64(usual.time);
        let [usual, large] = [usual, large].map(|Cost { time, peak_bytes, page_faults }| {
            format!(
                "{:>7.2} ms {:>6} KiB {page_faults:>6}",
                time.as_secs_f64() * 1e3,
                peak_bytes / 1024
            )
        });
        println!("    {title:<35} {size:>8} {usual} | {large} | {growth:>4.1}x");
    }
}

fn footprint() {
    let mut observer = None;
    let idle = allocation_counter::measure(|| {
        let history = [Item::text("Hel"), Item::text("lo")];
        observer.insert(Box::new(Observer::new())).resume(history).unwrap();
    });
    println!("An observer with one message open: {} bytes", idle.bytes_current);

    let (mut observer, texts) = (observer.unwrap(), many(10_000, text::token));
    let mut out = Vec::with_capacity(1 << 20);
    let tokens = allocation_counter::measure(|| {
        for text in &texts {
            observer
                .observe_into(&Item::text(text), &mut Framed::new(Framing::Sse, &mut out))
                .unwrap();
        }
    });
    println!("Allocations for {} tokens to SSE: {}", texts.len(), tokens.count_total);
}

struct Cost {
    time: Duration,
    peak_bytes: u64,
    /// The allocator gives large blocks back to the system, and each round then pays for them anew.
    page_faults: u64,
}

/// The best of some rounds.
fn measure(mut work: Work) -> Cost {
    let peak_bytes = allocation_counter::measure(&mut work).bytes_max;
    let (started, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 3 || started.elapsed() < Duration::from_millis(300) {
        let (faults, round) = (page_faults(), ThreadTime::now());
        work();
        rounds.push((round.elapsed(), page_faults() - faults));
    }
    let (time, page_faults) = rounds.into_iter().min().unwrap();
    Cost { time, peak_bytes, page_faults }
}

fn page_faults() -> u64 {
    let status = fs::read_to_string("/proc/self/stat").expect("this benchmark needs Linux");
    status.rsplit_once(") ").unwrap().1.split(' ').nth(7).unwrap().parse().unwrap()
}

//! The method that every benchmark shares: contestants take turns, and each keeps its best round.

use std::time::{Duration, Instant};

pub mod text;

const MIN_ROUNDS: usize = 5;
const BUDGET: Duration = Duration::from_secs(2);

type Contestant<'a> = (&'a str, Box<dyn FnMut() + 'a>);

/// One row of the speed table.
pub struct Race<'a> {
    title: &'a str,
    units: usize,
    contestants: Vec<Contestant<'a>>,
}

impl<'a> Race<'a> {
    /// `units` is how many events or items one call of a contestant handles.
    pub fn new(title: &'a str, units: usize, wire: impl FnMut() + 'a) -> Self {
        Self { title, units, contestants: vec![("wire", Box::new(wire))] }
    }

    /// Adds a peer that does the same work.
    pub fn peer(mut self, name: &'a str, work: impl FnMut() + 'a) -> Self {
        self.contestants.push((name, Box::new(work)));
        self
    }

    /// Prints each contestant's time for one unit, and Wire's lead over the fastest peer.
    pub fn run(mut self, target: f64) {
        let mut best = vec![Duration::MAX; self.contestants.len()];
        let (started, mut rounds) = (Instant::now(), 0);
        while rounds < MIN_ROUNDS || started.elapsed() < BUDGET {
            for ((_, work), best) in self.contestants.iter_mut().zip(&mut best) {
                let round = Instant::now();
                work();
                *best = round.elapsed().min(*best);
            }
            rounds += 1;
        }

        let fastest_peer = best[1..].iter().min().expect("a race needs a peer");
        report(self.title, fastest_peer.div_duration_f64(best[0]), target);
        for ((name, _), time) in self.contestants.iter().zip(best) {
            println!("    {name:<32} {:>14.1} ns", time.as_secs_f64() * 1e9 / self.units as f64);
        }
    }
}

/// Prints the headline of a row that was measured in another way.
pub fn report(title: &str, ratio: f64, target: f64) {
    let verdict = if ratio >= target { "met" } else { "SHORT" };
    println!("{title}: {ratio:.2}x (target {target}x, {verdict})");
}

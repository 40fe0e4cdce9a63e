use std::time::Instant;

use super::judge::judge;
use super::protocol::{self, Hello, Reply, Request, Status};
use super::{Case, CaseResult, Corpus, Error, Filter, KnownFailures, Outcome, Report};

/// After so many time-outs with no reply between them, the rest of the cases are not run.
const TIMEOUTS_IN_A_ROW: usize = 3;
/// The same for breakdowns of any kind, which are quicker to find out.
const BREAKDOWNS_IN_A_ROW: usize = 50;
const HELLO_EXAMPLE: &str =
    r#"{"id":0,"status":"ok","output":{"protocol":1,"name":"mine","operations":["parse"]}}"#;

/// The runner's way to an implementation.
pub trait Adapter {
    /// Answers one request. After a breakdown the runner starts again with `hello`.
    ///
    /// # Errors
    /// If there is no reply to judge.
    fn ask(&mut self, request: &Request) -> Result<Reply, Breakdown>;
}

/// Why an adapter gave no reply. It is neither a pass nor a rejection.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Breakdown {
    /// It ended, with these last words.
    #[error("{}", .0.join("\n"))]
    Crashed(Vec<String>),
    /// It took too long.
    #[error("{}", .0.join("\n"))]
    TimedOut(Vec<String>),
    /// It wrote something that is not the reply.
    #[error("{}", .0.join("\n"))]
    Garbage(Vec<String>),
    /// The suite cannot go on, through no fault of the implementation.
    #[error(transparent)]
    Fatal(Error),
}

impl Breakdown {
    fn into_outcome(self) -> Result<(Outcome, Vec<String>), Error> {
        match self {
            Self::Crashed(details) => Ok((Outcome::Crashed, details)),
            Self::TimedOut(details) => Ok((Outcome::TimedOut, details)),
            Self::Garbage(details) => Ok((Outcome::Garbage, details)),
            Self::Fatal(error) => Err(error),
        }
    }
}

/// Puts the picked cases to an adapter, one at a time, and judges its replies.
///
/// # Errors
/// If the filter picks nothing, or the adapter's program cannot be started. Whatever the adapter
/// itself gets wrong is in the report.
pub fn run(
    adapter: &mut impl Adapter,
    corpus: &Corpus,
    filter: &Filter,
    known: &KnownFailures,
) -> Result<Report, Error> {
    let cases = filter.select(corpus)?;
    let mut session = Session { adapter, report: Report::new(), streak: Vec::new(), live: false };
    session.greet()?;
    for (id, case) in (1..).zip(cases) {
        let result = session.attempt(id, case)?;
        session.report.cases.push(result);
    }
    let mut report = session.report;
    let stale = known.apply(corpus, &mut report.cases);
    report.problems.extend(stale);
    if !report.cases.iter().any(|case| matches!(case.outcome, Outcome::Passed | Outcome::Failed)) {
        report.problems.push("nothing was tested".to_owned());
    }
    Ok(report.redact())
}

struct Session<'a, A> {
    adapter: &'a mut A,
    report: Report,
    /// The breakdowns since the last reply.
    streak: Vec<Outcome>,
    /// Whether the adapter has said hello since its last breakdown.
    live: bool,
}

impl<A: Adapter> Session<'_, A> {
    fn greet(&mut self) -> Result<(), Error> {
        let hello = match self.adapter.ask(&Request::hello()) {
            Ok(reply) => read_hello(reply),
            Err(Breakdown::Fatal(error)) => return Err(error),
            Err(breakdown) => Err(breakdown.to_string()),
        };
        self.live = hello.is_ok();
        match hello {
            Ok(hello) => self.report.adapter = hello,
            Err(why) => self.report.problems.push(format!(
                "the adapter did not say hello: {why}\nits first reply must be like {HELLO_EXAMPLE}"
            )),
        }
        Ok(())
    }

    fn attempt(&mut self, id: u64, case: &Case) -> Result<CaseResult, Error> {
        let operations = &self.report.adapter.operations;
        let never_greeted = self.report.adapter.protocol == 0;
        if !never_greeted && (case.left_out.is_some() || !operations.contains(&case.operation)) {
            let why = case.left_out.map(str::to_owned);
            return Ok(CaseResult::new(case, Outcome::Unsupported, Vec::from_iter(why)));
        }
        if !self.live && self.report.problems.is_empty() {
            self.restart()?;
        }
        if !self.live {
            return Ok(CaseResult::new(case, Outcome::NotRun, Vec::new()));
        }
        let started = Instant::now();
        let (outcome, details) = match self.adapter.ask(&case.request(id)) {
            Ok(reply) => {
                self.streak.clear();
                judge(case, reply)
            }
            Err(breakdown) => {
                let (outcome, details) = breakdown.into_outcome()?;
                self.streak.push(outcome);
                self.live = false;
                (outcome, details)
            }
        };
        let seconds = started.elapsed().as_secs_f64();
        Ok(CaseResult { seconds, ..CaseResult::new(case, outcome, details) })
    }

    fn restart(&mut self) -> Result<(), Error> {
        let timeouts = self.streak.iter().filter(|each| **each == Outcome::TimedOut).count();
        if timeouts < TIMEOUTS_IN_A_ROW && self.streak.len() < BREAKDOWNS_IN_A_ROW {
            return self.greet();
        }
        let count = self.streak.len();
        self.report.problems.push(format!("gave up after {count} cases in a row with no reply"));
        Ok(())
    }
}

fn read_hello(reply: Reply) -> Result<Hello, String> {
    if reply.status != Status::Ok {
        return Err("the status of its reply is not `ok`".to_owned());
    }
    if let Some(version) = reply.output.get("protocol").filter(|v| **v != protocol::VERSION) {
        return Err(format!("it speaks protocol {version}, this runner {}", protocol::VERSION));
    }
    serde_json::from_value(reply.output).map_err(|error| format!("in its `output`: {error}"))
}

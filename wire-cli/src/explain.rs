//! `wire explain`

use std::io::{self, Write};

use anyhow::{Result, bail};
use clap::builder::styling::{AnsiColor, Style};
use wire_conformance::Rule;
use wire_conformance::rules::{self, Explanation};
use wire_conformance::suite::Corpus;

use crate::output;
use crate::status::Status;

/// Show a rule with a bad and a good example, or list the rules
#[derive(clap::Args)]
pub struct Args {
    /// The id from a finding, such as STRM-2, or a family, such as STRM
    rule: Option<String>,
}

pub const EXAMPLES: &[&str] = &["wire explain STRM-2", "wire explain TOOL"];

const BOLD: Style = Style::new().bold();
const WIDTH: usize = 80;

pub fn run(args: Args) -> Result<Status> {
    let id = args.rule.unwrap_or_default().to_uppercase();
    let in_family = |rule: &&Rule| id.is_empty() || rule.id().split('-').next() == Some(&id);
    let family: Vec<_> = Rule::ALL.iter().filter(in_family).copied().collect();
    match (id.parse::<Rule>(), rules::unchecked(&id)) {
        (Ok(rule), _) => output::report(|out| explain(rules::explain(rule), out))?,
        (_, Some(reason)) => output::report(|out| {
            writeln!(out, "{BOLD}{id}{BOLD:#} has no check of its own.\n\n{}", wrap(reason))
        })?,
        _ if !family.is_empty() => output::report(|out| list(&family, out))?,
        _ if Corpus::builtin().cases().iter().any(|case| case.rule == id) => {
            bail!(
                "`wire check` has no rule {id}, but the suite does: see `wire suite --rule {id} --list`"
            )
        }
        (Err(unknown), _) => bail!("{unknown}; `wire explain` lists the rules"),
    }
    Ok(Status::Fine)
}

fn list(family: &[Rule], out: &mut dyn Write) -> io::Result<()> {
    family.iter().try_for_each(|&rule| {
        let severity = severity(rules::explain(rule));
        writeln!(out, "{BOLD}{:<9}{BOLD:#} {severity:<8} {}", rule.id(), rule.summary())
    })
}

fn explain(explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let rule = explanation.rule;
    writeln!(out, "{BOLD}{rule} ({}): {}{BOLD:#}\n", severity(explanation), rule.summary())?;
    writeln!(out, "{}", wrap(explanation.text))?;
    for (title, color, example) in
        [("Bad", AnsiColor::Red, &explanation.bad), ("Good", AnsiColor::Green, &explanation.good)]
    {
        let style = color.on_default().bold();
        writeln!(out, "\n{style}{title}:{style:#}")?;
        for line in example.to_string().trim_end().split('\n') {
            let line = agui_observer::render::Printable::line(line);
            writeln!(out, "{}", format!("    {line}").trim_end())?;
        }
    }
    explanation.url().map_or(Ok(()), |url| writeln!(out, "\n{BOLD}Specification:{BOLD:#} {url}"))
}

fn severity(explanation: &Explanation) -> &'static str {
    explanation.severity.map_or("off", |severity| severity.name())
}

fn wrap(text: &str) -> String {
    textwrap::fill(
        text,
        textwrap::Options::new(WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

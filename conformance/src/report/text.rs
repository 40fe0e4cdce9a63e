//! Findings in the manner of rustc's diagnostics.

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{counted, place, repeats, safe};
use crate::{Finding, Report, Severity};

pub(super) fn render(report: &Report, source: &str, styled: bool) -> String {
    let mut text: String = report
        .findings()
        .iter()
        .map(|finding| diagnostic(finding, source, styled) + "\n\n")
        .collect();

    let (verdict, color) = match (report.valid(), report.errors()) {
        (true, _) => ("conforms", AnsiColor::Green),
        (false, 0) => ("fails on warnings", AnsiColor::Red),
        (false, _) => ("does not conform", AnsiColor::Red),
    };
    let style = if styled { color.on_default().bold() } else { Style::new() };
    text += &format!(
        "{} {style}{verdict}{style:#}: {}",
        safe(source),
        counted(report.events(), "event")
    );
    for (count, noun) in [(report.errors(), "error"), (report.warnings(), "warning")] {
        if count > 0 {
            text += &format!(", {}", counted(count, noun));
        }
    }

    let errors = report.findings().iter().find(|finding| finding.severity == Severity::Error);
    if let Some(finding) = errors.or(report.findings().first()) {
        text += &format!("\nFor more about a rule, try `wire explain {}`.", finding.rule);
    }
    text
}

pub(super) fn diagnostic(finding: &Finding, source: &str, styled: bool) -> String {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(safe(&finding.message)).id(finding.rule.id());
    let mut origin = Origin::path(safe(source));
    let mut snippet = None;
    let mut notes = Vec::new();

    if let Some(at) = finding.at {
        let line = usize::try_from(at.line).unwrap_or(usize::MAX);
        origin = origin.line(line);
        let label = match finding.path.as_str() {
            "" => format!("event {}", at.event),
            path => format!("event {}, at `{}`", at.event, safe(path)),
        };
        match &finding.excerpt {
            Some(excerpt) => {
                // Escaping changes lengths, so the span is measured anew.
                let end_of = |length| safe(excerpt.text.get(..length).unwrap_or_default()).len();
                let span = end_of(excerpt.span.start)..end_of(excerpt.span.end);
                let annotation = AnnotationKind::Primary.span(span).label(label);
                snippet = Some(
                    Snippet::source(safe(&excerpt.text)).line_start(line).annotation(annotation),
                );
            }
            None => notes.push(Level::NOTE.message(format!("at {label}").replace(", at", ","))),
        }
    }
    if let Some(opened) = finding.opened {
        notes.push(Level::NOTE.message(format!("opened by {}", place(opened))));
    }
    notes.extend(repeats(finding).map(|repeats| Level::NOTE.message(repeats)));
    notes.extend(finding.hint.as_deref().map(|hint| Level::HELP.message(safe(hint))));

    // A snippet with a path would get a column, which an excerpt does not know. After a separate
    // origin it gets an empty `:::` line instead, always the fourth.
    let stray_line = snippet.is_some().then_some(3);
    let group = Group::with_title(title).element(origin).elements(snippet).elements(notes);
    let text = if styled { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
    let lines = text.split_inclusive('\n').enumerate();
    lines.filter(|(index, _)| Some(*index) != stray_line).map(|(_, line)| line).collect()
}

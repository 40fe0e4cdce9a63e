use std::fmt;

use super::{Case, Corpus, Error, Level};

/// Matches a case by its name or by a folder of it. `*` stands for any text.
#[derive(Clone, Debug)]
pub(super) struct NamePattern(glob::Pattern);

impl NamePattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let pattern = glob::Pattern::new(text.trim_end_matches('/'));
        pattern.map(Self).map_err(|error| format!("`{text}` is no name pattern: {}", error.msg))
    }

    pub fn matches(&self, name: &str) -> bool {
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        self.0.matches(name) || folders.any(|folder| self.0.matches(folder))
    }
}

/// Names in order, so that a pattern is tried only on those that begin as it does.
pub(super) struct Names<'n>(Vec<&'n str>);

impl<'n> Names<'n> {
    pub fn of(names: impl Iterator<Item = &'n str>) -> Self {
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        Self(names)
    }

    pub fn matching(&self, pattern: &NamePattern) -> impl Iterator<Item = &'n str> {
        let start = pattern.0.as_str().split(['*', '?', '[']).next().unwrap_or_default();
        let from = self.0[self.0.partition_point(|name| *name < start)..].iter().copied();
        from.take_while(move |name| name.starts_with(start)).filter(|name| pattern.matches(name))
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
enum Term {
    Case(NamePattern),
    Operation(String),
    Rule(String),
    Level(Level),
    Skip(NamePattern),
}

impl Term {
    fn matches(&self, case: &Case) -> bool {
        match self {
            Self::Case(pattern) | Self::Skip(pattern) => pattern.matches(&case.name),
            Self::Operation(operation) => *operation == case.operation,
            Self::Rule(rule) => {
                let family = case.rule.split('-').next().unwrap_or_default();
                rule.eq_ignore_ascii_case(&case.rule) || rule.eq_ignore_ascii_case(family)
            }
            Self::Level(level) => *level == case.level,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Case(pattern) | Self::Skip(pattern) => format!("a name like `{pattern}`"),
            Self::Operation(operation) => format!("the operation `{operation}`"),
            Self::Rule(rule) => format!("the rule `{rule}`"),
            Self::Level(level) => format!("the level `{level}`"),
        }
    }
}

/// Picks cases. Terms of one kind are alternatives, and every kind must be met. The default
/// picks all.
#[derive(Clone, Debug, Default)]
pub struct Filter(Vec<Term>);

impl Filter {
    /// Picks cases by name or folder; `*` stands for any text.
    ///
    /// # Errors
    /// If the pattern is malformed.
    pub fn case(self, pattern: &str) -> Result<Self, Error> {
        Ok(self.with(Term::Case(NamePattern::new(pattern).map_err(Error::Filter)?)))
    }

    /// Leaves out cases by name or folder.
    ///
    /// # Errors
    /// If the pattern is malformed.
    pub fn skip(self, pattern: &str) -> Result<Self, Error> {
        Ok(self.with(Term::Skip(NamePattern::new(pattern).map_err(Error::Filter)?)))
    }

    /// Picks the cases of an operation.
    #[must_use]
    pub fn operation(self, operation: &str) -> Self {
        self.with(Term::Operation(operation.to_owned()))
    }

    /// Picks the cases of a rule (`CHUNK-7`) or a family of rules (`CHUNK`).
    #[must_use]
    pub fn rule(self, rule: &str) -> Self {
        self.with(Term::Rule(rule.to_owned()))
    }

    /// Picks the cases of a level.
    #[must_use]
    pub fn level(self, level: Level) -> Self {
        self.with(Term::Level(level))
    }

    fn with(mut self, term: Term) -> Self {
        self.0.push(term);
        self
    }

    /// The picked cases, in the corpus's order.
    ///
    /// # Errors
    /// If a term matches no case, as it is then likely misspelt, or if no case is left.
    pub fn select<'c>(&self, corpus: &'c Corpus) -> Result<Vec<&'c Case>, Error> {
        let cases = corpus.cases();
        if let Some(idle) = self.0.iter().find(|term| !cases.iter().any(|case| term.matches(case)))
        {
            return Err(Error::Filter(format!(
                "no case has {}; `wire suite --list` shows the cases",
                idle.describe()
            )));
        }
        let picked: Vec<_> = cases.iter().filter(|case| self.picks(case)).collect();
        if picked.is_empty() {
            return Err(Error::Filter("no case meets all the filters together".to_owned()));
        }
        Ok(picked)
    }

    fn picks(&self, case: &Case) -> bool {
        use std::mem::discriminant as kind;
        self.0.iter().all(|term| match term {
            Term::Skip(_) => !term.matches(case),
            _ => self.0.iter().any(|other| kind(other) == kind(term) && other.matches(case)),
        })
    }
}

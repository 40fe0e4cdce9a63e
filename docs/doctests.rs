//! Compiles and runs the Rust blocks of the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    core_readme: "../wire-core/README.md",
    observer_readme: "../agui-observer/README.md",
    serve_readme: "../wire-serve/README.md",
    conformance_readme: "../conformance/README.md",
    a13n: "a13n.md",
    axio: "axio.md",
    checking: "checking.md",
    cli: "cli.md",
    consumer: "consumer.md",
    events: "events.md",
    observer: "observer.md",
    resuming: "resuming.md",
    serving: "serving.md",
    suite: "suite.md",
    versions: "versions.md",
}

use crate::wire;

#[test]
fn help_has_an_example_of_each_command() {
    let help = wire(&["--help"], "").stdout;
    let (_, commands) = help.split_once("Commands:\n").unwrap();
    let (_, examples) = help.split_once("Examples:\n").unwrap();
    let names = commands.lines().map_while(|line| line.strip_prefix("  "));
    let names = names.filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty());
    for name in names.filter(|name| *name != "help") {
        assert!(examples.contains(&format!("wire {name}")), "no example of {name} in {help}");
        assert!(wire(&[name, "--help"], "").stdout.contains("Examples:"));
    }
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let ran = wire(&["completion"], "");
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("'completions'"), "{}", ran.stderr);
}

#[test]
fn a_newcomers_mistake_is_told_what_to_do() {
    let input = r#"{"threadId":"t","runId":"r","messages":[]}"#;
    for (line, advice) in [
        ("run.sse", "the commands are observe, render, check"),
        ("check - --json", "are --format, "),
        ("check - --formt json", "'--format'"),
        ("check a.sse b.sse", "once for each file"),
        ("check - -D warnings", "--deny-warnings"),
        ("check - -A STRM2", "`wire explain` lists"),
        ("check - --max-event-bytes 64M", "with no unit"),
        ("check - --input -", "only one file can be `-`"),
        (&format!("check - --input {input}"), "found JSON; save it"),
        ("check localhost/agui", "begin it with http://"),
        ("fold http://ada:hunter2@127.0.0.1:1/agui", "found a URL; pipe it in"),
        ("explain ENV-1", "wire suite --rule ENV-1 --list"),
        ("suite python3 adapter.py", "put `--` before the program"),
        ("serve python3 agent.py", "put `--` before the program"),
        ("serve --port 8000", "--listen"),
    ] {
        let ran = wire(&Vec::from_iter(line.split(' ')), input);
        assert!(ran.status == 2 && ran.stderr.contains(advice), "{line}: {ran:?}");
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn completions_cover_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let ran = wire(&["completions", shell], "");
        assert_eq!(ran.status, 0);
        assert!(ran.stdout.contains("completions"), "{shell}");
    }
}

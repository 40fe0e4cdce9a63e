use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::io;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use wire_core::{Encoder, PublicError, WireEvent, WireValue};

use crate::{MASK, data};

/// Neither `Clone` nor `Send`, and `Serialize` would leak it.
#[derive(Debug, thiserror::Error, serde::Serialize)]
#[error("{text}")]
struct Leaky {
    text: &'static str,
    #[serde(skip)]
    _lock: Mutex<Rc<()>>,
}

fn leaky() -> Leaky {
    Leaky { text: "secret", _lock: Mutex::default() }
}

fn logged(event: &impl WireEvent) -> Vec<String> {
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = log.clone();
    let encoder =
        Encoder::new().on_masked(move |error| sink.lock().unwrap().push(error.to_string()));
    let mut out = Vec::new();
    encoder.encode(event, &mut out).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), wire_core::to_string(event).unwrap());
    log.lock().unwrap().clone()
}

/// Checks a field's wire form, in which `M` is the mask, and that the host is told of each mask.
macro_rules! masks {
    ($($ty:ty = $value:expr => $form:literal;)*) => {$({
        #[derive(WireEvent)]
        struct Event<'a> {
            field: $ty,
            #[wire(skip)]
            _borrow: &'a (),
        }
        let event = Event { field: $value, _borrow: &() };
        assert_eq!(data(&event), format!(r#"{{"field":{}}}"#, $form.replace('M', MASK)), stringify!($ty));
        assert_eq!(logged(&event), vec!["secret"; $form.matches('M').count()], stringify!($ty));
    })*};
}

trait AppError: Error {}
impl AppError for Leaky {}

#[test]
fn errors_are_masked_by_type_through_aliases_and_containers() {
    type Alias = Box<dyn Error + Send + Sync>;
    masks! {
        Leaky = leaky() => "M";
        io::Error = io::Error::other("secret") => "M";
        &'a Leaky = &leaky() => "M";
        &'a dyn Error = &leaky() => "M";
        Box<Leaky> = Box::new(leaky()) => "M";
        Rc<Leaky> = Rc::new(leaky()) => "M";
        Arc<io::Error> = Arc::new(io::Error::other("secret")) => "M";
        Alias = "secret".into() => "M";
        &'a Alias = &"secret".into() => "M";
        Box<dyn Error + 'a> = Box::new(leaky()) => "M";
        Box<dyn AppError> = Box::new(leaky()) => "M";
        Arc<dyn Error + Send + Sync> = Alias::from("secret").into() => "M";
        Rc<dyn Error> = Rc::new(leaky()) => "M";
        Arc<Alias> = Arc::new("secret".into()) => "M";
        Option<Leaky> = None => "null";
        Option<Alias> = Some("secret".into()) => "M";
        Vec<Option<Leaky>> = vec![Some(leaky()), None] => "[M,null]";
        &'a [Alias] = &["secret".into()] => "[M]";
        Box<[Leaky]> = Box::new([leaky()]) => "[M]";
        Option<Vec<Box<Leaky>>> = Some(vec![Box::new(leaky())]) => "[M]";
        [Leaky; 2] = [leaky(), leaky()] => "[M,M]";
        HashMap<u8, Leaky> = [(1, leaky())].into() => r#"{"1":M}"#;
        BTreeMap<String, Vec<Alias>> = [("a".into(), vec!["secret".into()])].into() => r#"{"a":[M]}"#;
        Vec<(u8, Leaky)> = vec![(1, leaky())] => "[[1,M]]";
        &'a mut Leaky = &mut leaky() => "M";
        Vec<(u8, bool, Alias)> = vec![(1, true, "secret".into())] => "[[1,true,M]]";
        (Leaky, Alias) = (leaky(), "secret".into()) => "[M,M]";
        (Alias, bool) = ("secret".into(), true) => "[M,true]";
    }
}

#[test]
fn an_err_is_masked_whatever_it_holds() {
    masks! {
        Result<u8, Leaky> = Ok(1) => r#"{"ok":1}"#;
        Result<u8, Leaky> = Err(leaky()) => r#"{"error":M}"#;
        Result<(), String> = Err("secret".into()) => r#"{"error":M}"#;
        Result<u8, &'a str> = Err("secret") => r#"{"error":M}"#;
        Result<u8, Box<dyn Error>> = Err("secret".into()) => r#"{"error":M}"#;
        Result<u8, (String, Leaky)> = Err(("a path".into(), leaky())) => r#"{"error":M}"#;
        Option<Result<u8, Vec<Leaky>>> = Some(Err(vec![leaky()])) => r#"{"error":M}"#;
        Vec<io::Result<bool>> = vec![Ok(true), Err(io::Error::other("secret"))] => r#"[{"ok":true},{"error":M}]"#;
        Result<io::Result<u8>, Leaky> = Ok(Err(io::Error::other("secret"))) => r#"{"ok":{"error":M}}"#;
    }

    struct Opaque;
    #[derive(WireEvent)]
    struct Event(Vec<Result<u8, Opaque>>);
    let event = Event(vec![Err(Opaque)]);
    assert_eq!(data(&event), format!(r#"[{{"error":{MASK}}}]"#));
    assert!(logged(&event)[0].ends_with("Opaque"));
}

#[cfg(feature = "anyhow")]
#[test]
fn anyhow_errors_are_masked() {
    masks! {
        anyhow::Error = anyhow::anyhow!("secret") => "M";
        Option<Arc<anyhow::Error>> = Some(Arc::new(anyhow::anyhow!("secret"))) => "M";
        &'a anyhow::Error = &anyhow::anyhow!("secret") => "M";
        anyhow::Result<u8> = Err(anyhow::anyhow!("secret")) => r#"{"error":M}"#;
    }
}

#[test]
fn a_parameter_that_is_bound_to_error_is_masked() {
    #[derive(WireEvent)]
    struct Failed<E: Error, F>
    where
        F: AppError,
    {
        error: E,
        #[wire(omit_if_none)]
        cause: Option<F>,
    }
    assert_eq!(
        data(&Failed { error: leaky(), cause: None::<Leaky> }),
        format!(r#"{{"error":{MASK}}}"#)
    );
}

#[test]
fn an_application_chooses_its_public_errors() {
    #[derive(Debug, thiserror::Error, WireValue)]
    #[wire(error)]
    enum ApiError {
        #[error("key {0} is over its quota")]
        #[wire(code = "rate_limited", message = "Try again soon.")]
        RateLimited(&'static str),
        #[error("secret")]
        Database(#[source] io::Error),
    }
    #[derive(Debug, thiserror::Error, WireValue)]
    #[error("secret")]
    #[wire(error, code = "busy", message = "Busy.")]
    struct Busy;
    #[derive(WireEvent)]
    struct Event(Vec<Result<u8, Box<ApiError>>>, Busy, Result<u8, PublicError>);

    let errors = [ApiError::RateLimited("sk-1"), ApiError::Database(io::Error::other("secret"))];
    let errors = errors.map(|error| Err(Box::new(error))).into();
    let event = Event(errors, Busy, Err(PublicError::new("late", format!("{} s late", 3))));
    insta::assert_snapshot!(data(&event), @r#"[[{"error":{"code":"rate_limited","message":"Try again soon."}},{"error":{"code":"internal_error","message":"The agent turn failed."}}],{"code":"busy","message":"Busy."},{"error":{"code":"late","message":"3 s late"}}]"#);
    assert_eq!(logged(&event), ["key sk-1 is over its quota", "secret", "secret"]);
}

#[test]
fn an_error_in_a_well_known_container_of_text_is_still_found() {
    masks! {
        Option<Vec<Box<Result<String, Leaky>>>> = Some(vec![Box::new(Err(leaky()))]) => r#"[{"error":M}]"#;
    }
}

#[test]
fn a_public_code_is_found_behind_dyn_error() {
    /// Not `Send`, and with a lifetime.
    #[derive(Debug, thiserror::Error, WireValue)]
    #[error("secret")]
    #[wire(error, code = "local", message = "Local.")]
    struct LocalError<'a>(Rc<()>, &'a str);

    let expected = Some(PublicError::new("local", "Local."));
    let create_error = || LocalError(Rc::new(()), "secret");
    assert_eq!(PublicError::from_error(&create_error()), expected);
    assert_eq!(PublicError::from_error(&Box::new(create_error())), expected);
    assert_eq!(PublicError::from_error(&PublicError::new("local", "Local.")), expected);
    assert_eq!(PublicError::from_error(&leaky()), None);
}

#[test]
fn replacing_text_keeps_what_a_schema_constrains() {
    #[derive(WireValue)]
    #[wire(tag = "kind")]
    enum Tagged {
        Exit { text: &'static str },
    }
    #[derive(WireEvent)]
    struct Report<'a> {
        tagged: Tagged,
        #[wire(string)]
        count: u8,
        error: io::Error,
        map: BTreeMap<&'a str, &'a str>,
        json: wire_core::Json<'a>,
    }

    let report = Report {
        tagged: Tagged::Exit { text: "a" },
        count: 7,
        error: io::Error::other("a"),
        map: [("a\n", "b")].into(),
        json: wire_core::Json::parse(r#"{"a\"":["b\\",1e400,"\ud83d"]}"#).unwrap(),
    };
    let mut out = Vec::new();
    Encoder::new().encode_replacing(&report, &mut out, &|_| Some("\"".into())).unwrap();
    let data = format!(
        r#"{{"tagged":{{"kind":"exit","text":"\""}},"count":"7","error":{MASK},"map":{{"a\n":"\""}},"json":{{"a\"":["\"",1e400,"\""]}}}}"#
    );
    assert_eq!(
        str::from_utf8(&out).unwrap(),
        format!(r#"{{"version":1,"type":"Report","data":{data}}}"#)
    );
}

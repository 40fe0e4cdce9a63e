//! A user's typed token through the observer to SSE, beside the `ag-ui` crate's formatter alone.

use std::hint::black_box;

use ag_ui::encode::EventStreamFormatter;
use ag_ui::encode::sse::SseFormatter;
use agui_observer::{Framed, Item, MessageKind, MessageRef, ObserveError, Observer, Plan, Source};
use timing::Race;
use timing::text::{self, Rng};
use wire_core::{Framing, WireEvent};

const TOKENS: usize = 5_000;

#[derive(WireEvent)]
enum Turn {
    Token {
        text: String,
    },
    #[allow(dead_code, reason = "a real union has more than tokens")]
    Progress {
        percent: u8,
    },
}

impl Source for Turn {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        plan.push(match self {
            Self::Token { text } => Item::text(text),
            other => return plan.custom(other),
        })
    }
}

pub fn run() {
    let mut rng = Rng::with_seed(1);
    // The generated message id is then as long as a UUID.
    let run = &text::id(&mut rng)[..26];
    let texts: Vec<_> = (0..TOKENS).map(|_| text::token(&mut rng)).collect();
    let ours: Vec<_> = texts.iter().map(|text| Turn::Token { text: text.clone() }).collect();
    let theirs = texts
        .iter()
        .map(|text| ag_ui::Event::text_message_content(format!("{run}:message-1"), text));
    let theirs: Vec<_> = theirs.collect();

    let mut observer = Observer::new().with_run_id(run);
    observer
        .observe(&[Item::Open(MessageRef::latest(MessageKind::Text)), Item::text("Hi")])
        .unwrap();
    let mut wire = |out: &mut Vec<u8>| {
        out.clear();
        for token in black_box(&ours) {
            observer.observe_into(token, &mut Framed::new(Framing::Sse, out)).unwrap();
        }
    };
    let peer = |out: &mut Vec<u8>| {
        out.clear();
        for event in black_box(&theirs) {
            out.extend_from_slice(&SseFormatter.encode(event).unwrap());
        }
    };

    let (mut our_sse, mut their_sse) = (Vec::new(), Vec::new());
    wire(&mut our_sse);
    peer(&mut their_sse);
    assert!(our_sse == their_sse, "the outputs differ");

    Race::new("Typed token through the observer to SSE", TOKENS, || wire(&mut our_sse))
        .peer("ag-ui formatter alone", || peer(&mut their_sse))
        .run(4.0);
}

use agui_observer::{Draft, Editable};

fn takes_the_event(draft: &mut Draft) {
    let _ = &mut draft.event;
}

fn edits_a_custom_value(draft: &mut Draft) {
    if let Editable::Custom(_) = draft.content() {}
}

fn main() {}

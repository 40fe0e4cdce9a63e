use agui_observer::model::Event;
use agui_observer::{Draft, Editable, Item};

fn changes_an_id(draft: &mut Draft) {
    if let Event::TextMessageContent(event) = draft.event() {
        event.message_id = "other".into();
    }
}

fn changes_the_type<'e>(draft: &mut Draft<'_, 'e>, other: Event<'e>) {
    *draft.event() = other;
}

fn changes_the_source(draft: &mut Draft) {
    *draft.item() = Item::Start;
}

fn main() {
    let _ = (changes_an_id, changes_the_type, changes_the_source, Editable::Nothing);
}

//! Detaches the fields of an event from the text that they borrow.

use std::borrow::Cow;

use wire_core::{Json, JsonObject};

use super::{
    Base, Content, EncryptedEntity, Message, PatchOp, ReasoningRole, RunAgentInput, RunOutcome,
    SubagentOutcome, TextRole, TokenUsage, ToolRole,
};

pub(super) trait IntoOwned {
    type Owned;
    fn owned(self) -> Self::Owned;
}

impl IntoOwned for Cow<'_, str> {
    type Owned = Cow<'static, str>;
    fn owned(self) -> Cow<'static, str> {
        Cow::Owned(self.into_owned())
    }
}

impl IntoOwned for Json<'_> {
    type Owned = Json<'static>;
    fn owned(self) -> Self::Owned {
        self.into_owned()
    }
}

impl IntoOwned for JsonObject<'_> {
    type Owned = JsonObject<'static>;
    fn owned(self) -> Self::Owned {
        self.into_owned()
    }
}

impl IntoOwned for Base<'_> {
    type Owned = Base<'static>;
    fn owned(self) -> Self::Owned {
        let Base { timestamp, raw_event, metadata } = self;
        Base { timestamp, raw_event: raw_event.owned(), metadata: metadata.owned() }
    }
}

impl<T: IntoOwned> IntoOwned for Option<T> {
    type Owned = Option<T::Owned>;
    fn owned(self) -> Self::Owned {
        self.map(T::owned)
    }
}

macro_rules! already_owned {
    ($($ty:ty),*) => {$(
        impl IntoOwned for $ty {
            type Owned = Self;
            fn owned(self) -> Self {
                self
            }
        }
    )*};
}

already_owned!(bool, TextRole, ToolRole, ReasoningRole, EncryptedEntity, Content);
already_owned!(RunOutcome, SubagentOutcome, Box<RunAgentInput>);
already_owned!(Vec<TokenUsage>, Vec<PatchOp>, Vec<Message>);

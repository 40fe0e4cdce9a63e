//! Messages and their content.

use wire_core::{Json, JsonObject, WireValue};

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct Message {
    /// Unique in the thread.
    pub id: String,
    /// The role and what goes with it.
    #[wire(flatten)]
    pub body: MessageBody,
    /// The subagent that the message belongs to.
    pub subagent_run_id: Option<String>,
    /// Open data.
    pub metadata: Option<JsonObject<'static>>,
}

impl Message {
    /// What the person says.
    pub fn user(id: impl Into<String>, content: impl Into<Content>) -> Self {
        let (content, name, encrypted) = (content.into(), None, Encrypted::default());
        Self::new(id.into(), MessageBody::User { content, name, encrypted })
    }

    /// The client's answer to a call.
    pub fn tool(
        id: impl Into<String>,
        tool_call_id: impl Into<String>,
        content: impl Into<Content>,
    ) -> Self {
        let (content, tool_call_id) = (content.into(), tool_call_id.into());
        let (error, encrypted) = Default::default();
        Self::new(id.into(), MessageBody::Tool { content, tool_call_id, error, encrypted })
    }

    pub(crate) fn new(id: String, body: MessageBody) -> Self {
        Self { id, body, subagent_run_id: None, metadata: None }
    }
}

/// The part of a [`Message`] that depends on its role.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(tag = "role", rename_all_fields = "camelCase", omit_if_none, decode)]
#[non_exhaustive]
pub enum MessageBody {
    /// Instructions from the application's author.
    Developer {
        /// The text.
        content: String,
        /// The speaker's name.
        name: Option<String>,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
    /// The system prompt.
    System {
        /// The text.
        content: String,
        /// The speaker's name.
        name: Option<String>,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
    /// What the agent said and called.
    Assistant {
        /// The text.
        content: Option<String>,
        /// The speaker's name.
        name: Option<String>,
        /// The calls, in order.
        tool_calls: Option<Vec<ToolCall>>,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
    /// What the person said.
    User {
        /// Text or parts.
        content: Content,
        /// The speaker's name.
        name: Option<String>,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
    /// The answer to a tool call.
    Tool {
        /// Text or parts.
        content: Content,
        /// The call that is answered.
        tool_call_id: String,
        /// Why the tool failed.
        error: Option<String>,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
    /// Structured progress for the client to show; never sent back to the agent.
    Activity {
        /// Tells the client how to show the content.
        activity_type: String,
        /// The content.
        content: JsonObject<'static>,
    },
    /// The agent's visible reasoning.
    Reasoning {
        /// The text.
        content: String,
        /// A provider's opaque value.
        #[wire(flatten)]
        encrypted: Encrypted,
    },
}

/// A provider's opaque value on a message or call, which a client returns unchanged.
#[derive(Clone, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(omit_if_none, decode)]
pub struct Encrypted {
    /// The value.
    #[wire(rename = "encryptedValue")]
    pub value: Option<String>,
    /// A label for the value, from AG-UI 1.1.
    #[wire(rename = "encryptedValueType")]
    pub value_type: Option<String>,
}

/// A call in an assistant message.
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(omit_if_none, decode)]
pub struct ToolCall {
    /// Names the call in its result.
    pub id: String,
    /// Always `function`.
    #[wire(rename = "type")]
    pub kind: ToolCallKind,
    /// The tool and its arguments.
    pub function: FunctionCall,
    /// A provider's opaque value.
    #[wire(flatten)]
    pub encrypted: Encrypted,
    /// Open data.
    pub metadata: Option<JsonObject<'static>>,
}

/// The only kind of tool call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(decode, closed)]
pub enum ToolCallKind {
    /// `"function"`
    #[default]
    Function,
}

/// A tool's name and arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub struct FunctionCall {
    /// The tool.
    pub name: String,
    /// The arguments as the model wrote them; usually, not always, JSON.
    pub arguments: String,
}

/// What a user said or a tool returned.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(untagged, decode)]
pub enum Content {
    /// Plain text.
    Text(String),
    /// Text and media, in order.
    Parts(Vec<Part>),
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Content {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self::Parts(parts)
    }
}

/// One piece of mixed content.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(tag = "type", decode)]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(TextPart),
    /// An image.
    Image(MediaPart),
    /// A sound.
    Audio(MediaPart),
    /// A video.
    Video(MediaPart),
    /// Any other file.
    Document(MediaPart),
}

/// The text of a [`Part`].
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(omit_if_none, decode)]
pub struct TextPart {
    /// Names the part.
    pub id: Option<String>,
    /// The text.
    pub text: String,
    /// Open data.
    pub metadata: Option<Json<'static>>,
}

/// The media of a [`Part`].
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(omit_if_none, decode)]
pub struct MediaPart {
    /// Names the part.
    pub id: Option<String>,
    /// Where the media is.
    pub source: PartSource,
    /// Open data.
    pub metadata: Option<Json<'static>>,
}

/// Where a part's media is.
#[derive(Clone, Debug, PartialEq, Eq, WireValue)]
#[wire(tag = "type", rename_all_fields = "camelCase", omit_if_none, decode)]
#[non_exhaustive]
pub enum PartSource {
    /// In the part itself.
    Data {
        /// The bytes in base64.
        value: String,
        /// The media type.
        mime_type: String,
    },
    /// At an address.
    Url {
        /// The address.
        value: String,
        /// The media type.
        mime_type: Option<String>,
    },
    /// With a provider.
    File {
        /// The provider's opaque handle; never fetch it.
        value: String,
        /// The vendor, in lowercase.
        provider: Option<String>,
        /// The media type.
        mime_type: Option<String>,
    },
}

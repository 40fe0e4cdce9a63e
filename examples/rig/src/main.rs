//! Asks any OpenAI-compatible endpoint through a rig agent, and prints the run as AG-UI.
//!
//! ```sh
//! OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_API_KEY=none cargo run -- MODEL "Why is the sea salty?"
//! ```

use std::error::Error;
use std::io::Write;

use agui_observer::{Framed, Observer, rig};
use futures_util::StreamExt;
use rig_agent::AgentBuilder;
use rig_core::providers::openai::OpenAI;
use wire_core::Framing;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, prompt] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: rig-example MODEL PROMPT".into());
    };
    let agent = AgentBuilder::new(OpenAI::from_env()?.chat(model)).build();

    let mut observer = Observer::new().on_masked(|error| eprintln!("masked: {error}"));
    let mut events = rig::events(agent.prompt(prompt).stream());
    while let Some(event) = events.next().await {
        let mut lines = Vec::new();
        observer.observe_into(&event, &mut Framed::new(Framing::JsonLines, &mut lines))?;
        std::io::stdout().write_all(&lines)?;
    }
    Ok(())
}

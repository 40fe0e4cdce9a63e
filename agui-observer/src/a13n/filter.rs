//! Copies the fields of an event that a [`Rule`] allows.

use wire_core::{Json, Kind, PublicError, Reader};

use super::content::{omit_media, without_media};
use crate::Plan;
use crate::observer::error::Result;
use crate::observer::step::MASKED_TOOL_FAILURE;
use crate::provider::{is_identifier, mask_raw_errors, omit_raw_media};
use crate::tree::{ALREADY_CHECKED, Node};

/// What a client may get of a value. Every rule keeps `null`.
pub(super) enum Rule {
    /// A string, number or boolean, or an array of them.
    Scalar,
    /// A string that has the format of a code.
    Code,
    /// An object, or an array of objects, with only these members.
    Object(&'static [(&'static str, &'static Rule)]),
    /// Any value, unchanged: the model wrote it.
    Verbatim,
    /// Any value, with media described.
    Data,
    /// A provider's object, with media described and error text masked.
    Provider,
    /// The same, except that `reveal_tool_failures` keeps its error text.
    ProviderResult,
    /// The result of a provider-run tool that failed, which is masked unless it is revealed.
    ProviderFailure,
    /// Error text, which goes to `on_masked` and is replaced by the fixed message.
    Masked,
    /// Error text, which goes to `on_masked` and is omitted.
    Logged,
}

pub(super) fn apply_rule<'a>(plan: &Plan<'_>, json: &'a Json<'_>, rule: &Rule) -> Result<Json<'a>> {
    if let Rule::Data = rule {
        return without_media(json);
    }
    let mut filter = Filter { plan, output: String::with_capacity(json.as_str().len()) };
    if !filter.copy_value(&mut Reader::new(json.as_str()).limits(ALREADY_CHECKED), rule)? {
        return Ok(Json::default());
    }
    if filter.output == json.as_str() {
        return Ok(json.borrowed());
    }
    Ok(parse_json(&filter.output)?.into_owned())
}

fn parse_json(text: &str) -> Result<Json<'_>> {
    Ok(Reader::new(text).limits(ALREADY_CHECKED).document()?)
}

struct Filter<'a, 'p> {
    plan: &'a Plan<'p>,
    output: String,
}

impl Filter<'_, '_> {
    /// Consumes one value, and returns whether any of it was written.
    fn copy_value(&mut self, reader: &mut Reader<'_>, rule: &Rule) -> Result<bool> {
        // The reader's callbacks cannot return an `ObserveError`.
        let mut result = Ok(());
        match (reader.peek()?, rule) {
            (Kind::Object, Rule::Object(fields)) => {
                // Rules list fields in the source's order, so the search starts after the last match.
                let mut next_index = 0;
                self.output.push('{');
                reader.object(|key, reader| {
                    let mut indexes = (next_index..fields.len()).chain(0..next_index);
                    let Some(index) = indexes.find(|&index| fields[index].0 == key) else {
                        return reader.skip().map(drop);
                    };
                    next_index = index + 1;
                    let start = self.output.len();
                    self.output.extend(["\"", &key, "\":"]);
                    self.copy_element(start, reader, fields[index].1, &mut result);
                    Ok(())
                })?;
                self.close_container('}');
            }
            (Kind::Array, Rule::Object(_) | Rule::Scalar) => {
                self.output.push('[');
                reader.array(|reader| {
                    self.copy_element(self.output.len(), reader, rule, &mut result);
                    Ok(())
                })?;
                self.close_container(']');
            }
            (Kind::Null, _)
            | (_, Rule::Verbatim)
            | (Kind::String | Kind::Number | Kind::Bool, Rule::Scalar) => {
                self.output.push_str(reader.skip()?);
            }
            _ => return self.copy_edited(reader.skip()?, rule),
        }
        result.map(|()| true)
    }

    /// Copies a member's value or an array's item, or truncates the output to `start`.
    fn copy_element(
        &mut self,
        start: usize,
        reader: &mut Reader<'_>,
        rule: &Rule,
        result: &mut Result,
    ) {
        match self.copy_value(reader, rule) {
            Ok(true) => self.output.push(','),
            Ok(false) => self.output.truncate(start),
            Err(error) => *result = Err(error),
        }
    }

    fn close_container(&mut self, bracket: char) {
        self.output.truncate(self.output.trim_suffix(',').len());
        self.output.push(bracket);
    }

    fn copy_edited(&mut self, text: &str, rule: &Rule) -> Result<bool> {
        if let Rule::Data = rule {
            self.output.push_str(without_media(&parse_json(text)?)?.as_str());
            return Ok(true);
        }
        let mut node = Node::parse(text, ALREADY_CHECKED)?;
        let is_revealed = self.plan.settings().reveal_tool_failures;
        let report = |node: &Node<'_>| self.plan.report_masked(node.as_str().unwrap_or(text));
        match rule {
            Rule::Code if node.as_str().is_some_and(is_identifier) => {}
            Rule::Code | Rule::Logged => {
                report(&node);
                return Ok(false);
            }
            Rule::Masked => {
                report(&node);
                node = Node::String(PublicError::MASKED.message);
            }
            Rule::ProviderFailure if !is_revealed => {
                report(&node);
                node = MASKED_TOOL_FAILURE.into();
            }
            Rule::Provider | Rule::ProviderResult | Rule::ProviderFailure => {
                omit_media(&mut node);
                omit_raw_media(&mut node);
                if matches!(rule, Rule::Provider) || !is_revealed {
                    mask_raw_errors("", &mut node, &mut |text| self.plan.report_masked(text));
                }
            }
            // The value does not have the type that the rule expects.
            Rule::Scalar | Rule::Object(_) | Rule::Verbatim | Rule::Data => return Ok(false),
        }
        self.output.push_str(&node.to_text()?);
        Ok(true)
    }
}

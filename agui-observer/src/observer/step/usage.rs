//! Adds up token counts.

use std::collections::BTreeMap;

use crate::model::TokenUsage;
use crate::observer::state::State;
use crate::observer::table::{Key, Scope};
use crate::tree::MAX_SAFE_INTEGER;

impl State {
    pub(super) fn add_usage(&mut self, scope: Scope, id: Option<&str>, usage: &TokenUsage) {
        let key = match id {
            Some(id) => Key::name(scope, id),
            None => Key::number(scope, self.next_number()),
        };
        self.usage.put(key, usage.clone());
    }

    pub(super) fn replace_usage(&mut self, scope: Scope, total: Option<&TokenUsage>) {
        self.usage.clear(Some(scope));
        if let Some(total) = total {
            self.add_usage(scope, None, total);
        }
    }

    /// One entry for each provider and model, over the root and its children.
    pub(super) fn total_usage(&self) -> Option<Vec<TokenUsage>> {
        let mut totals = BTreeMap::new();
        for (.., report) in self.usage.iter(None) {
            let (provider, model) = (report.provider.clone(), report.model.clone());
            let total = totals.entry((provider.clone(), model.clone())).or_insert(TokenUsage {
                provider,
                model,
                ..TokenUsage::default()
            });
            add(total, report);
        }
        let totals: Vec<_> = totals.into_values().map(finish).collect();
        (!totals.is_empty()).then_some(totals)
    }
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

/// AG-UI counts a part within its whole. A part that is larger was counted beside it.
fn including(whole: Option<u64>, part: Option<u64>) -> Option<u64> {
    if whole.is_some() && part > whole { sum(whole, part) } else { whole }
}

fn add(total: &mut TokenUsage, report: &TokenUsage) {
    let cached = sum(report.cached_input_tokens, report.cache_write_input_tokens);
    let output = including(report.output_tokens, report.reasoning_tokens);
    total.input_tokens = sum(total.input_tokens, including(report.input_tokens, cached));
    total.output_tokens = sum(total.output_tokens, output);
    total.total_tokens = sum(total.total_tokens, report.total_tokens);
    total.reasoning_tokens = sum(total.reasoning_tokens, report.reasoning_tokens);
    total.cached_input_tokens = sum(total.cached_input_tokens, report.cached_input_tokens);
    total.cache_write_input_tokens =
        sum(total.cache_write_input_tokens, report.cache_write_input_tokens);
}

fn finish(mut total: TokenUsage) -> TokenUsage {
    // Reports that lack a whole but give a part can leave the sum of the parts the larger.
    let cached = sum(total.cached_input_tokens, total.cache_write_input_tokens);
    total.input_tokens = including(total.input_tokens, cached);
    total.output_tokens = including(total.output_tokens, total.reasoning_tokens);
    total.total_tokens = match (total.input_tokens, total.output_tokens) {
        (None, None) => total.total_tokens,
        (input, output) => input.zip(output).map(|(input, output)| input.saturating_add(output)),
    };
    for count in [
        &mut total.input_tokens,
        &mut total.output_tokens,
        &mut total.total_tokens,
        &mut total.reasoning_tokens,
        &mut total.cached_input_tokens,
        &mut total.cache_write_input_tokens,
    ] {
        count.take_if(|count| *count > MAX_SAFE_INTEGER);
    }
    total
}

//! Chat Completions: the stream, as each of the many servers that speak it sends it.

use serde_json::{Value, json};

use super::{Decoder, Draft, Progress, count, list, raw, string, usage};
use crate::{PartKind, Stop};

#[derive(Default)]
pub struct Events {
    /// The places of these parts in the draft.
    text: Option<usize>,
    reasoning: Option<usize>,
    calls: Vec<OpenCall>,
    /// The field that the reasoning came in, and must go back in.
    reasoning_field: Option<&'static str>,
    /// OpenRouter's signed and encrypted reasoning.
    details: Vec<Value>,
    finished: bool,
}

struct OpenCall {
    at: usize,
    index: Option<u64>,
    id: String,
}

impl Decoder for Events {
    fn event(&mut self, chunk: Value, draft: &mut Draft) -> Progress {
        let choice = &chunk["choices"][0];
        if !chunk["error"].is_null() || chunk["object"] == "error" || chunk[0]["error"].is_object()
        {
            return Progress::Failed(chunk);
        }
        if !choice["error"].is_null() {
            return Progress::Failed(choice["error"].clone());
        }
        for counts in [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]] {
            let Some(prompt) = counts["prompt_tokens"].as_u64() else { continue };
            let cached =
                counts["prompt_cache_hit_tokens"].as_u64().or(counts["cached_tokens"].as_u64());
            // Gemini counts its thinking in the total alone.
            let beyond_prompt = count(&counts["total_tokens"]).saturating_sub(prompt);
            let output = count(&counts["completion_tokens"]).max(beyond_prompt);
            draft.usage = usage(prompt, &counts["prompt_tokens_details"], cached, output);
        }

        let progress = self.delta(&choice["delta"], draft);
        match string(&choice["finish_reason"]) {
            "" if self.finished => return Progress::None,
            "" => return progress,
            "length" | "model_length" | "max_tokens" => draft.stop = Stop::Length,
            "content_filter" => {
                draft.stop = Stop::Refused("the content filter stopped the reply".into())
            }
            reason @ ("error" | "network_error" | "insufficient_system_resource" | "abort") => {
                return Progress::Failed(
                    json!({"message": format!("the reply ended with `{reason}`")}),
                );
            }
            _ => {}
        }
        self.finished = true;
        Progress::Finished
    }

    fn finish(&mut self, draft: &mut Draft) {
        let Some(at) = self.reasoning else { return };
        let mut part = draft.parts.remove(at);
        let mut fields = serde_json::Map::new();
        if let (Some(field), PartKind::Reasoning(text)) = (self.reasoning_field, &part.kind) {
            fields.insert(field.into(), text.as_str().into());
        }
        if !self.details.is_empty() {
            fields.insert("reasoning_details".into(), std::mem::take(&mut self.details).into());
        }
        part.wire = (!fields.is_empty()).then(|| raw(&fields.into())).flatten();
        // A signature may come last, but what it signs came first.
        draft.parts.insert(0, part);
    }
}

impl Events {
    fn delta(&mut self, delta: &Value, draft: &mut Draft) -> Progress {
        let mut progress = Progress::None;
        let has_text = |field: &&str| !string(&delta[*field]).is_empty();
        if let Some(field) = ["reasoning_content", "reasoning"].into_iter().find(has_text) {
            self.reasoning_field.get_or_insert(field);
            progress = self.think(string(&delta[field]), draft);
        }
        for detail in list(&delta["reasoning_details"]) {
            self.add_detail(detail);
            progress = self.think("", draft);
        }
        // Mistral sends a list of parts, its thinking among them.
        let parts = list(&delta["content"]);
        for thought in parts.iter().flat_map(|part| list(&part["thinking"])) {
            progress = self.think(string(&thought["text"]), draft);
        }
        let texts = [&delta["content"], &delta["refusal"]]
            .into_iter()
            .chain(parts.iter().map(|part| &part["text"]));
        for text in texts.map(string).filter(|text| !text.is_empty()) {
            let at = *self.text.get_or_insert_with(|| draft.open(PartKind::Text(String::new())));
            draft.append(at, text);
            progress = Progress::Some;
        }
        for call in list(&delta["tool_calls"]) {
            self.add_to_call(call, draft);
            progress = Progress::Some;
        }
        progress
    }

    fn think(&mut self, more: &str, draft: &mut Draft) -> Progress {
        let at =
            *self.reasoning.get_or_insert_with(|| draft.open(PartKind::Reasoning(String::new())));
        draft.append(at, more);
        Progress::Unseen
    }

    /// Joins the pieces of one text or summary. Encrypted entries stay apart.
    fn add_detail(&mut self, detail: &Value) {
        let continues = |last: &&mut Value| {
            matches!(string(&detail["type"]), "reasoning.text" | "reasoning.summary")
                && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(detail.clone());
        };
        for (field, value) in detail.as_object().into_iter().flatten() {
            match (field.as_str(), &mut last[field]) {
                ("text" | "summary", Value::String(text)) => text.push_str(string(value)),
                _ if value.is_null() || value == "" => {}
                (_, known) => *known = value.clone(),
            }
        }
    }

    fn add_to_call(&mut self, delta: &Value, draft: &mut Draft) {
        let (index, id) = (delta["index"].as_u64(), string(&delta["id"]));
        let name = string(&delta["function"]["name"]);
        let arguments = match &delta["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            whole => whole.to_string(),
        };
        let fits = |call: &&OpenCall| {
            (id.is_empty() || call.id == id) && (index.is_none() || call.index == index)
        };
        // Where ids and indexes are missing or all the same, a name after whole arguments starts a call.
        let is_over = |call: &&OpenCall| match &draft.parts[call.at].kind {
            PartKind::Call(call)
                if !name.is_empty() && (!arguments.is_empty() || call.name != name) =>
            {
                call.arguments.ends_with('}')
                    && serde_json::from_str::<Value>(&call.arguments).is_ok()
            }
            _ => false,
        };
        let at = match self.calls.iter().rfind(fits).filter(|call| !is_over(call)) {
            Some(call) => call.at,
            // Gemini may send a signature by itself, under any index.
            None if id.is_empty() && name.is_empty() && !self.calls.is_empty() => {
                self.calls[self.calls.len() - 1].at
            }
            None => {
                let at = draft.open_call(id, name);
                self.calls.push(OpenCall { at, index, id: id.into() });
                at
            }
        };
        draft.append(at, &arguments);
        let part = &mut draft.parts[at];
        if let PartKind::Call(call) = &mut part.kind
            && call.name.is_empty()
        {
            call.name = name.into();
        }
        if delta["extra_content"].is_object() {
            part.wire = raw(&json!({"extra_content": delta["extra_content"]}));
        }
    }
}

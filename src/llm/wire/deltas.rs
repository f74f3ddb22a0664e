//! Joins the pieces of chat completions' tool calls.
//!
//! The format gives each call an `index`, and an `id` and a name in its first piece. Real servers
//! leave any of them out, repeat them in every piece, or give all calls the same.

use serde_json::Value;

use super::{argument_text, check_room};
use crate::llm::ToolSpec;
use crate::llm::draft::DraftCall;
use crate::llm::failure::Failure;
use crate::util::text::json::word;

pub struct Deltas<'a> {
    tools: &'a [ToolSpec],
    /// One for each call so far.
    scans: Vec<Scan>,
    /// Whether a piece of a refusal has arrived.
    pub declined: bool,
}

/// How far a call's arguments have come, kept up piece by piece to stay linear.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
    closed: bool,
    /// The name came again after the arguments closed: a mere repeat, unless arguments follow.
    named_again: bool,
}

impl Scan {
    fn advance(&mut self, piece: &str) {
        for byte in piece.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => {
                    self.depth = self.depth.saturating_sub(1);
                    self.closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}

impl<'a> Deltas<'a> {
    pub fn new(tools: &'a [ToolSpec]) -> Self {
        Self { tools, scans: Vec::new(), declined: false }
    }

    /// `whole` says that `delta` is a call of its own, as in a reply that was not streamed.
    pub fn add(
        &mut self,
        delta: &Value,
        whole: bool,
        calls: &mut Vec<DraftCall>,
    ) -> Result<(), Failure> {
        let function = if delta["function"].is_object() { &delta["function"] } else { delta };
        let mut piece = DraftCall {
            index: delta["index"].as_u64(),
            id: word(&delta["id"]).to_owned(),
            name: word(&function["name"]).to_owned(),
            arguments: argument_text(&function["arguments"]),
            signature: delta["extra_content"].clone(),
            fault: None,
        };
        let at = nearest(&piece, calls).filter(|_| !whole);
        if let Some((call, scan)) = at.and_then(|at| calls.get_mut(at).zip(self.scans.get_mut(at)))
        {
            if !starts_another(&piece, call, scan, self.tools) {
                scan.named_again |= scan.closed && !piece.name.is_empty();
                scan.advance(&piece.arguments);
                extend(call, piece, self.tools);
                return Ok(());
            }
            if piece.name.is_empty() && scan.named_again {
                piece.name.clone_from(&call.name);
            }
        }
        if piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() {
            return Ok(());
        }
        check_room(calls)?;
        let mut scan = Scan::default();
        scan.advance(&piece.arguments);
        self.scans.push(scan);
        calls.push(piece);
        Ok(())
    }
}

/// The call that `piece` belongs to if it belongs to any.
fn nearest(piece: &DraftCall, calls: &[DraftCall]) -> Option<usize> {
    let in_place = |call: &DraftCall| {
        piece.index.is_none() || call.index.is_none() || call.index == piece.index
    };
    let by_id = |call: &DraftCall| in_place(call) && !piece.id.is_empty() && call.id == piece.id;
    calls.iter().rposition(by_id).or_else(|| calls.iter().rposition(in_place))
}

fn starts_another(piece: &DraftCall, call: &DraftCall, scan: &Scan, tools: &[ToolSpec]) -> bool {
    let reopens = scan.closed && piece.arguments.trim_start().starts_with('{');
    let other_id = !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id;
    match (piece.name.as_str(), call.name.as_str()) {
        ("", _) => reopens && (scan.named_again || other_id),
        (_, "") => other_id,
        (new, old) if new == old => other_id || reopens,
        _ => other_id || !continues_name(call, &piece.name, tools),
    }
}

fn continues_name(call: &DraftCall, more: &str, tools: &[ToolSpec]) -> bool {
    let fits = |tool: &ToolSpec| {
        tool.name.strip_prefix(&call.name).is_some_and(|rest| rest.starts_with(more))
    };
    call.arguments.is_empty() && tools.iter().any(fits)
}

fn extend(call: &mut DraftCall, piece: DraftCall, tools: &[ToolSpec]) {
    if call.name.is_empty() || continues_name(call, &piece.name, tools) {
        call.name.push_str(&piece.name);
    }
    if call.id.is_empty() {
        call.id = piece.id;
    }
    if !piece.signature.is_null() {
        call.signature = piece.signature;
    }
    call.index = call.index.or(piece.index);
    call.arguments.push_str(&piece.arguments);
}

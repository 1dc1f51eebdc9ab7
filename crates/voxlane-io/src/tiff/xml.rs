//! The XML in tags.

use std::path::Path;

use roxmltree::{Document, Node};
use voxlane::Result;

use crate::input::damaged;

/// The XML parser recurses, so deeper documents could overflow the stack.
const MAX_DEPTH: usize = 64;

pub(super) fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn is_too_deep(mut xml: &str) -> bool {
    let mut depth = 0usize;
    while let Some((_, rest)) = xml.split_once('<') {
        let unparsed = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((inside, end)) = unparsed.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end))) {
            xml = inside.split_once(end).map_or("", |parts| parts.1);
            continue;
        }
        let mut quote = None;
        let is_end = |c: char| {
            quote = if quote == Some(c) { None } else { quote.or(Some(c).filter(|c| matches!(c, '"' | '\''))) };
            c == '>' && quote.is_none()
        };
        let tag;
        (tag, xml) = rest.split_once(is_end).unwrap_or((rest, ""));
        depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + usize::from(!tag.ends_with('/')) };
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// Parses the text that errors call `what`.
pub(super) fn parse<'x>(path: &Path, what: &str, text: &'x str) -> Result<Document<'x>> {
    if is_too_deep(text) {
        return Err(damaged(path, format!("{what} is nested more than {MAX_DEPTH} deep")));
    }
    Document::parse(text.trim()).map_err(|error| damaged(path, format!("{what} is not valid ({error})")))
}

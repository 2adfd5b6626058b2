//! YAML documents, with the lines of their items.

use depgate_core::kube::yaml::Flaw;
use depgate_core::kube::yaml::{self, Node};

use super::document::Document;

pub fn parse(text: &str) -> Result<Vec<Document>, Flaw> {
    let document = |yaml::Document { root, ignored_line }| {
        let items = root.get("items").unwrap_or(&root).items().unwrap_or_default();
        // Letting the last key win here would drop a whole object.
        if let Some(line) = items.iter().chain([&root]).find_map(|node| second_object_line(node)) {
            let message = "a second apiVersion, kind or metadata in one object; put `---` between objects".into();
            return Err(Flaw { line, message });
        }
        let item_lines = items.iter().map(|item| item.line).collect();
        Ok(Document { value: root.value(), line: root.line, item_lines, ignored_line })
    };
    yaml::documents(text, usize::MAX).map(|each| each.and_then(document)).collect()
}

/// One repeated key is a chart's slip, but two are another object.
fn second_object_line(node: &Node) -> Option<usize> {
    let repeat = |name| node.pairs().filter(|(key, _)| key.text() == Some(name)).nth(1).map(|(key, _)| key.line);
    let lines: Vec<usize> = ["apiVersion", "kind", "metadata"].into_iter().filter_map(repeat).collect();
    lines.iter().copied().min().filter(|_| lines.len() > 1)
}

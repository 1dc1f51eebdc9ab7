//! Further axes, such as lifetimes or angles, that an annotation folds into `z`, `t` or `c`.

use std::path::Path;

use roxmltree::Node;
use voxlane::Result;

use crate::input::damaged;
use crate::tiff::xml::children;

/// The length of a folded axis: the number of its labels, or of the steps from its start to its end.
fn length(along: Node<'_, '_>) -> Option<usize> {
    let number = |name| along.attribute(name)?.trim().parse::<f64>().ok();
    if !along.has_attribute("Start") {
        return Some(children(along, "Label").count());
    }
    let steps = (number("End")? - number("Start")?) / number("Step").unwrap_or(1.0);
    (steps >= 0.0).then_some((steps + 1e-6 + 1.0) as usize)
}

/// Unfolds the `outer` axes of an image. A folded axis runs faster than the one that held it.
pub(super) fn split(path: &Path, pixels: Node<'_, '_>, outer: Vec<(char, usize)>) -> Result<Vec<(char, usize)>> {
    let references = pixels.parent().into_iter().chain([pixels]).flat_map(|node| children(node, "AnnotationRef"));
    let ids: std::collections::HashSet<_> = references.filter_map(|reference| reference.attribute("ID")).collect();
    let all = children(pixels.document().root_element(), "StructuredAnnotations").flat_map(|list| list.children());
    let own = Vec::from_iter(all.filter(|note| note.attribute("ID").is_some_and(|id| ids.contains(id))));
    let mut axes = Vec::new();
    for (letter, len) in outer {
        let name = format!("ModuloAlong{}", letter.to_ascii_uppercase());
        match own.iter().flat_map(Node::descendants).find(|node| node.tag_name().name() == name).map(length) {
            None => axes.push((letter, len)),
            Some(Some(inner)) if inner > 0 && len.is_multiple_of(inner) => {
                axes.extend([(letter, len / inner), ('m', inner)]);
            }
            Some(_) => return Err(damaged(path, format!("the OME-XML's {name} does not divide the length {len}"))),
        }
    }
    Ok(axes)
}

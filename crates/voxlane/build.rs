//! Writes the networks that select the median of the commonest windows as straight-line code, for
//! `src/local/cpu/compiled.rs`.

use std::fmt::Write;
use std::path::Path;

#[path = "src/local/selection.rs"]
mod selection;

use selection::{Network, Node, ROWS};

/// Their sides along z, y and x.
const BOXES: [[usize; 3]; 4] = [[1, 3, 3], [1, 5, 5], [1, 7, 7], [3, 3, 3]];

/// The steps for one box. Each result is stored as soon as it is known, which frees its register.
fn steps(sides: [usize; 3]) -> Result<String, std::fmt::Error> {
    let count = sides.iter().product();
    let voxels = Vec::from_iter((0..count).map(|i| [i / sides[2] / sides[1], i / sides[2] % sides[1], i % sides[2]]));
    let (Network { nodes, results }, mut text) = (Network::new(&voxels, ROWS, &[count / 2]), String::new());
    for (number, node) in nodes.iter().enumerate() {
        match node {
            Some(Node::Voxel([z, y, x])) => writeln!(text, "let v{number} = load!({z}, {y}, {x});")?,
            Some(Node::Min(a, b)) => writeln!(text, "let v{number} = v{a}.min(v{b});")?,
            Some(Node::Max(a, b)) => writeln!(text, "let v{number} = v{a}.max(v{b});")?,
            None => {}
        }
        for row in (0..ROWS).filter(|&row| results[row] == number) {
            writeln!(text, "store!({row}, v{number});")?;
        }
    }
    Ok(text)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/local/selection.rs");
    let mut text = String::from("networks! {\n");
    for sides in BOXES {
        writeln!(text, "{sides:?} => {{\n{}}}", steps(sides)?)?;
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("networks.rs"), text + "}\n")?)
}

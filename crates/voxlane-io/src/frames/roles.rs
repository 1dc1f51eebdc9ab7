//! What the words and numbers in the names of frames stand for.

use std::collections::{HashMap, HashSet};

use super::tokens::Token;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// A position, well or tile.
    Series,
    /// A number of which the name says nothing.
    Counter,
    Time,
    Channel,
    Depth,
    /// Any other word.
    Label,
}

/// Words that say what the number after them counts.
const KEYS: &[(Role, &[&str])] = &[
    (Role::Time, &["t", "tp", "tl", "tm", "time", "timepoint", "frame"]),
    (Role::Depth, &["z", "zs", "zpos", "zslice"]),
    (Role::Channel, &["c", "ch", "chn", "chan", "channel", "w", "wave", "wavelength", "cy", "af", "alexa", "atto"]),
    (Role::Series, &["pos", "position", "xy", "site", "series", "scene", "stage", "well", "tile", "fov", "field"]),
];
/// Those that may also just number the frames, as they do if nothing else differs between the names.
const WEAK_KEYS: &[(Role, &[&str])] =
    &[(Role::Depth, &["slice", "plane"]), (Role::Series, &["p", "s", "m", "x", "y", "r", "row", "col"])];
/// Those of plate readers, in names that start like `r01c02f03p04-ch1sk1`.
const PLATE_KEYS: &[(Role, &[&str])] =
    &[(Role::Series, &["r", "c", "f"]), (Role::Depth, &["p"]), (Role::Time, &["sk"])];
const CHANNELS: &[&str] = &[
    "dapi",
    "hoechst",
    "gfp",
    "egfp",
    "rfp",
    "yfp",
    "cfp",
    "bfp",
    "fitc",
    "tritc",
    "mcherry",
    "cherry",
    "tdtomato",
    "dsred",
    "txred",
    "texasred",
    "bf",
    "brightfield",
    "dic",
    "phase",
    "trans",
    "red",
    "green",
    "blue",
];

/// The role of a token, and whether a weak key gave it.
#[derive(Clone, Copy)]
pub(super) struct Cast {
    pub role: Role,
    pub is_weak: bool,
}

fn look_up(keys: &[(Role, &[&str])], word: &str) -> Option<Role> {
    keys.iter().find(|(_, words)| words.contains(&word)).map(|&(role, _)| role)
}

/// Whether the token at `at` is the letter of something like `B03`.
fn is_well(tokens: &[Token<'_>], at: usize) -> bool {
    let stands_alone =
        (at == 0 || !tokens[at].lead.is_empty()) && tokens.get(at + 2).is_none_or(|next| !next.lead.is_empty());
    let has_column = tokens.get(at + 1).is_some_and(|column| column.lead.is_empty() && column.text.len() <= 2);
    matches!(tokens[at].text.as_bytes(), [b'A'..=b'P']) && has_column && stands_alone
}

/// The places of the words that a number follows, without the unit in `20x_1` or the `T` in a date.
fn keys<'a>(tokens: &'a [Token<'_>]) -> impl Iterator<Item = usize> + 'a {
    (0..tokens.len().saturating_sub(1)).filter(|&at| {
        let (word, number) = (&tokens[at], &tokens[at + 1]);
        let before = at.checked_sub(1).map(|at| &tokens[at]).filter(|_| word.lead.is_empty());
        let is_date = |day: &Token<'_>| day.text.len() == 8 || (day.lead == "-" && day.text.len() == 2);
        let is_suffix = before.is_some_and(|before| !number.lead.is_empty() || (word.text == "T" && is_date(before)));
        !word.is_number() && number.is_number() && number.lead.len() <= 1 && number.lead != "/" && !is_suffix
    })
}

/// The role of each token of each name.
pub(super) fn cast(all: &[Vec<Token<'_>>]) -> Vec<Vec<Cast>> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    let mut rows = HashSet::new();
    for tokens in all {
        let words: HashSet<String> = keys(tokens).map(|at| tokens[at].text.to_lowercase()).collect();
        words.into_iter().for_each(|word| *uses.entry(word).or_default() += 1);
        rows.extend(keys(tokens).find(|&at| is_well(tokens, at)).map(|at| tokens[at].text));
    }
    // A letter that only some names have, as in a hash, is no key.
    let is_usual = |word: &str| word.len() > 1 || 2 * uses[word] > all.len();
    all.iter().map(|tokens| cast_name(tokens, rows.len() > 1, is_usual)).collect()
}

fn cast_name(tokens: &[Token<'_>], has_wells: bool, is_usual: impl Fn(&str) -> bool) -> Vec<Cast> {
    let plain = |token: &Token<'_>| match token.is_number() {
        true => Role::Counter,
        false if CHANNELS.contains(&token.text.to_lowercase().as_str()) => Role::Channel,
        false => Role::Label,
    };
    let mut casts = Vec::from_iter(tokens.iter().map(|token| Cast { role: plain(token), is_weak: false }));
    let is_plate = matches!(tokens, [row, _, column, ..] if row.text == "r" && column.text == "c");
    for at in keys(tokens) {
        let word = tokens[at].text.to_lowercase();
        let is_parted = word.len() == 1 && !tokens[at + 1].lead.is_empty();
        let strong = look_up(PLATE_KEYS, &word).filter(|_| is_plate).or(look_up(KEYS, &word));
        let weak = look_up(WEAK_KEYS, &word).or(is_well(tokens, at).then_some(Role::Series));
        let cast = match (strong, weak) {
            _ if has_wells && is_well(tokens, at) => Cast { role: Role::Series, is_weak: false },
            _ if !is_usual(&word) => continue,
            (Some(role), _) => Cast { role, is_weak: is_parted && role == Role::Channel },
            (None, Some(role)) => Cast { role, is_weak: true },
            (None, None) => continue,
        };
        casts[at..at + 2].fill(cast);
    }
    for at in 1..tokens.len() {
        let is_wavelength =
            tokens[at].text == "nm" && tokens[at - 1].text.len() == 3 && casts[at - 1].role == Role::Counter;
        if is_wavelength
            && casts.get(at.wrapping_sub(2)).is_none_or(|cast| cast.role != Role::Depth)
            && ("350".."900").contains(&tokens[at - 1].text)
        {
            casts[at - 1..=at].fill(Cast { role: Role::Channel, is_weak: true });
        }
    }
    casts
}

//! `voxlane devices`.

use voxlane::Result;

use crate::text;

pub(super) fn run() -> Result<()> {
    voxlane::devices().iter().try_for_each(|found| {
        let state = if found.usable { "usable" } else { "not usable" };
        text::answer(format_args!("{:<8}{state:<12}{}", found.device, found.description))
    })
}

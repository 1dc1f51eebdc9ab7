//! How much working memory a job may take, and who gets it.
//!
//! The executor's buffers, and whatever else a job keeps from step to step, are claimed. Kernels have what is left as
//! scratch memory, which is never less than a quarter.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::cpu::Memo;

/// A smaller budget would only make a job crawl.
const LEAST: usize = 16 << 10;
/// For arrays in memory. With stacks and tables, a call then stays within 256 MiB.
const IN_MEMORY: usize = 192 << 20;
/// For files, where larger blocks read less halo.
const STREAMED: usize = 512 << 20;

/// Bytes of working memory, on the host and on the GPU alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Limits {
    usual: usize,
    /// For a window that the usual is far too small for. A default gives way to one; what the user set does not.
    most: usize,
}

pub(crate) struct Budget {
    limits: Limits,
    /// Whether the user chose it.
    pub is_set: bool,
    claimed: AtomicUsize,
}

/// A part of the budget, which returns to it when this is dropped.
pub(crate) struct Claim<'a> {
    budget: &'a Budget,
    pub bytes: usize,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.budget.claimed.fetch_sub(self.bytes, Relaxed);
    }
}

impl Budget {
    /// `in_memory` is the size of the job's arrays if they all are in memory.
    pub fn new(asked: Option<u64>, in_memory: Option<usize>) -> Self {
        static LIMIT: Memo<Option<usize>> = Memo::new();
        let Limits { usual, most } =
            Limits::within(asked, in_memory, *LIMIT.get_or_init(|| memory_limit(Path::new("/"))));
        Self {
            limits: Limits { usual: usual.max(LEAST), most: most.max(LEAST) },
            is_set: asked.is_some(),
            claimed: 0.into(),
        }
    }

    pub fn total(&self) -> usize {
        self.limits.usual
    }

    /// What is not claimed.
    pub fn scratch(&self) -> usize {
        self.limits.usual - self.claimed.load(Relaxed)
    }

    /// The same for a kernel that this is far too small for.
    pub fn most_scratch(&self) -> usize {
        self.limits.most.saturating_sub(self.claimed.load(Relaxed))
    }

    /// What is left whatever is claimed.
    pub fn least_scratch(&self) -> usize {
        self.limits.usual / 4
    }

    pub fn claimable(&self) -> usize {
        self.scratch().saturating_sub(self.least_scratch())
    }

    pub fn most_claimable(&self) -> usize {
        self.most_scratch().saturating_sub(self.limits.most / 4)
    }

    /// What the steps of a job usually get.
    pub fn for_steps(&self) -> usize {
        self.claimable().min(self.limits.usual / 2)
    }

    /// The scratch memory beside those.
    pub fn beside_steps(&self) -> usize {
        self.limits.usual - self.limits.usual / 2
    }

    /// The `wanted` bytes, or all that can be claimed.
    pub fn claim(&self, wanted: usize) -> Claim<'_> {
        let bytes = wanted.min(self.claimable());
        self.claimed.fetch_add(bytes, Relaxed);
        Claim { budget: self, bytes }
    }
}

impl Limits {
    fn within(asked: Option<u64>, in_memory: Option<usize>, limit: Option<usize>) -> Self {
        if let Some(bytes) = asked {
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            return Self { usual: bytes, most: bytes };
        }
        let usual = in_memory.map_or(STREAMED, |bytes| (bytes / 16).clamp(IN_MEMORY, STREAMED));
        let limit = limit.unwrap_or(usize::MAX);
        Self { usual: usual.min(limit / 4), most: (16 * IN_MEMORY).min(limit / 2) }
    }
}

/// The least of the machine's memory and the limits of this process's control groups, as Linux shows them under `root`.
fn memory_limit(root: &Path) -> Option<usize> {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let total = read(Path::new("proc/meminfo")).split_whitespace().nth(1).and_then(|kib| kib.parse::<usize>().ok());
    let mut limits: Vec<usize> = total.iter().map(|kib| kib << 10).collect();
    for line in read(Path::new("proc/self/cgroup")).lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, kinds, group] if kinds.contains("memory") => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        // A limit on any group above holds too, and a container sees its own group as the top.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(
            groups.filter_map(|group| read(&Path::new(mount).join(group).join(file)).trim().parse::<usize>().ok()),
        );
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn the_tightest_limit_is_found() {
        let machine = ("proc/meminfo", "MemTotal: 8 kB\n");
        let nested = [("proc/self/cgroup", "0::/a/b\n"), ("sys/fs/cgroup/a/b/memory.max", "max\n")];
        assert_eq!(limit_with(&[]), None);
        assert_eq!(limit_with(&[machine, nested[0], nested[1]]), Some(8192));
        assert_eq!(limit_with(&[machine, nested[0], nested[1], ("sys/fs/cgroup/a/memory.max", "500\n")]), Some(500));
        let first_version = ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
        assert_eq!(limit_with(&[machine, ("proc/self/cgroup", "5:memory:/docker/c\n"), first_version]), Some(700));
    }

    #[test]
    fn only_defaults_bend_to_the_limit() {
        assert_eq!(Limits::within(None, None, Some(400 << 20)), Limits { usual: 100 << 20, most: 200 << 20 });
        assert_eq!(Limits::within(None, Some(1000), None).usual, IN_MEMORY);
        assert_eq!(Limits::within(Some(999), None, Some(400)), Limits { usual: 999, most: 999 });
    }
}

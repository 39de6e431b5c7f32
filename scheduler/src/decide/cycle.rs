//! Whether a job would come to wait for itself.

use std::collections::{HashMap, VecDeque};

use onbeat_model::JobId;

/// The shortest cycle through `job`, in running order and with `job` at both ends. `edges` are pairs of
/// parent and child.
pub(crate) fn through(job: JobId, edges: &[(JobId, JobId)]) -> Option<Vec<JobId>> {
    let mut parents: HashMap<JobId, Vec<JobId>> = HashMap::new();
    for (parent, child) in edges {
        parents.entry(*child).or_default().push(*parent);
    }
    let mut leads_to = HashMap::new();
    let mut frontier = VecDeque::from([job]);
    while let Some(child) = frontier.pop_front() {
        for parent in parents.remove(&child).unwrap_or_default() {
            leads_to.entry(parent).or_insert(child);
            frontier.push_back(parent);
        }
    }
    let mut path = vec![job];
    while path.len() == 1 || path.last() != Some(&job) {
        path.push(*leads_to.get(path.last()?)?);
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::decide::seeded())]

        #[test]
        fn a_cycle_is_found_exactly_when_the_job_can_reach_itself(pairs in prop::collection::vec((0..6i32, 0..6i32), 0..10)) {
            let edges: Vec<_> = pairs.iter().map(|(parent, child)| (JobId(*parent), JobId(*child))).collect();
            let mut reached = Vec::new();
            for _ in 0..6 {
                let next = edges.iter().filter(|(parent, _)| *parent == JobId(0) || reached.contains(parent));
                reached = next.map(|(_, child)| *child).collect();
            }

            let cycle = through(JobId(0), &edges);

            prop_assert_eq!(cycle.is_some(), reached.contains(&JobId(0)));
            if let Some(path) = cycle {
                prop_assert_eq!((path[0], path[path.len() - 1]), (JobId(0), JobId(0)));
                prop_assert!(path.windows(2).all(|pair| edges.contains(&(pair[0], pair[1]))));
            }
        }
    }
}

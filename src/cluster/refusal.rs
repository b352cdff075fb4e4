//! Why a scheduler did not take an array, as far as its words tell.

/// Parts of the complaints of Slurm and HTCondor, in small letters.
const LIMITS_ON_JOBS: [&str; 5] =
    ["maxsubmit", "grpsubmit", "max_jobs_per_owner", "max_jobs_per_submission", "max_jobs_submitted"];
const LIMIT_ON_ARRAYS: &str = "invalid job array specification";
const OUTAGES: [&str; 12] = [
    "timed out",
    "temporarily",
    "unable to contact",
    "failed to connect",
    "connection refused",
    "connection failure",
    "communication",
    "standby mode",
    "zero bytes were transmitted",
    "rate limit exceeded",
    "try again",
    "can't find address of",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// Fewer jobs may be taken, or these once others have ended.
    TooManyJobs,
    /// A smaller array may be taken.
    TooLargeArray,
    /// The scheduler is busy or away. It may have taken the jobs all the same.
    Outage,
    Final,
}

impl Refusal {
    pub fn of(complaint: &str) -> Self {
        let complaint = complaint.to_lowercase();
        let says = |part: &&str| complaint.contains(part);
        if LIMITS_ON_JOBS.iter().any(says) {
            Self::TooManyJobs
        } else if says(&LIMIT_ON_ARRAYS) {
            Self::TooLargeArray
        } else if OUTAGES.iter().any(says) {
            Self::Outage
        } else {
            Self::Final
        }
    }
}

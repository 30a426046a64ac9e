//! Why a request cannot be right, and what its sender should do.

use std::fmt;

use crate::status::Txid;

/// In the order in which they are checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The hello contradicts itself or its own deployment.
    Malformed(String),
    Sink {
        known: String,
    },
    Lineage {
        newest: Option<Txid>,
    },
    Retired {
        live: String,
    },
    Fenced,
    Stale {
        seq: u64,
        newest: u64,
    },
    Sealed {
        txid: Txid,
        newest: Txid,
    },
    Gap {
        txid: Txid,
        newest: Txid,
    },
    Incomplete {
        txid: Txid,
        open: Txid,
        defect: String,
    },
}

impl Refusal {
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::Sink { .. } => "sink",
            Self::Lineage { .. } => "lineage",
            Self::Retired { .. } => "retired",
            Self::Fenced => "fenced",
            Self::Stale { .. } => "stale",
            Self::Sealed { .. } => "sealed",
            Self::Gap { .. } => "gap",
            Self::Incomplete { .. } => "incomplete",
        }
    }

    /// Whether a person may have to act. The others are part of Storm's normal recovery.
    pub(crate) fn needs_attention(&self) -> bool {
        !matches!(
            self,
            Self::Malformed(_) | Self::Retired { .. } | Self::Fenced | Self::Stale { .. }
        )
    }
}

const RESET_ADVICE: &str = "If that persists, stop the host and run `hydrant reset` on the table";

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(why) => out.write_str(why),
            Self::Sink { known } => {
                write!(
                    out,
                    "the sink \"{known}\" uses this listener; give each sink its own ioConfig.id and listen"
                )
            }
            Self::Lineage { newest } => {
                let newest = newest.map_or("no txid yet".into(), |txid| format!("txid {txid}"));
                write!(
                    out,
                    "Trident's state was made anew, so its txids restart from 1, and this host is at {newest}. {RESET_ADVICE}"
                )
            }
            Self::Retired { live } => {
                write!(out, "the deployment \"{live}\" has replaced this one")
            }
            Self::Fenced => out.write_str(
                "this session is unknown or was replaced; fail the batch and open another",
            ),
            Self::Stale { seq, newest } => {
                write!(out, "seq {seq} does not come after seq {newest}")
            }
            Self::Sealed { txid, newest } => {
                write!(
                    out,
                    "txid {txid} is already final, and this host is at txid {newest}. {RESET_ADVICE}"
                )
            }
            Self::Gap { txid, newest } => {
                write!(
                    out,
                    "batches are missing: txid {txid} came, and this host is at txid {newest}. {RESET_ADVICE}"
                )
            }
            Self::Incomplete { txid, open, defect } => {
                write!(
                    out,
                    "the request for txid {txid} makes txid {open} final, but {defect}. {RESET_ADVICE}"
                )
            }
        }
    }
}

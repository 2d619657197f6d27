//! Why a signed payload was refused.

/// Each text is a sentence that names the cause and is safe to show to the sender.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// Not a JWS, or not the kind of payload that was asked for.
    #[error("{0}")]
    Malformed(String),
    /// The algorithm, the certificates, their dates or the signature are wrong.
    #[error("{0}")]
    InvalidSignature(String),
    /// For an app that is not ours. This is checked before the signature, so it does not prove that Apple sent it.
    #[error("{0}")]
    WrongApp(String),
    /// From Xcode or local testing, while those are not allowed.
    #[error("{0}")]
    NotSignedByApple(String),
    /// No verdict was reached: the same payload may be accepted later.
    #[error("Too many unknown certificate chains have arrived lately; try again later.")]
    TooManyNewChains,
}

/// Anyone can choose the text that a message repeats, so it is cut short and escaped before it reaches a log.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}

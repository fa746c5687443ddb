//! What can go wrong with a repository, in words that say what to do.

use crate::BackupId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the repository URL is not usable: {0}")]
    InvalidUrl(String),

    #[error(
        "no credentials for {url}: set {variables}, or allow the cloud's own identity with \
         --ambient-credentials (PGTHAW_AMBIENT_CREDENTIALS=true)"
    )]
    NoCredentials {
        url: String,
        variables: &'static str,
    },

    #[error("the store of {url} is misconfigured: {cause}")]
    Misconfigured { url: String, cause: String },

    #[error("cannot reach the store of {url}: {cause}; check the endpoint and the network")]
    Unreachable { url: String, cause: String },

    #[error(
        "the store of {url} has a certificate that is not trusted: {cause}; give its CA in \
         SSL_CERT_FILE (in Kubernetes, in the Repository)"
    )]
    Untrusted { url: String, cause: String },

    #[error("access to {url} was denied: {cause}; check the credentials and their permissions")]
    Denied { url: String, cause: String },

    #[error("the bucket of {url} does not exist; create it, or correct the URL")]
    NoBucket { url: String },

    #[error("the store of {url} refused to {action}: {cause}")]
    Refused {
        url: String,
        action: String,
        cause: String,
    },

    #[error(
        "the store of {url} ignores create-if-absent (If-None-Match), so two writers could lose \
         each other's backups; upgrade it, or use another store"
    )]
    NoConditionalCreate { url: String },

    #[error("there is no repository at {url}; check the URL, or create one with `pgthaw backup`")]
    NotFound { url: String },

    #[error(
        "the repository has format {found} and this pgthaw reads format {known}; upgrade pgthaw"
    )]
    NewerFormat { found: u32, known: u32 },

    #[error(
        "object {object} is missing from the repository; put it back from a copy of the bucket, \
         or restore another backup"
    )]
    Missing { object: String },

    #[error(
        "object {object} is damaged ({fault}); put it back from a copy of the bucket, or restore \
         another backup"
    )]
    Damaged { object: String, fault: String },

    #[error(
        "object {object}, the newest list of backups, is damaged; earlier backups can still be \
         restored by id, and deleting the object undoes only the repository's last change"
    )]
    CatalogDamaged { object: String },

    #[error(
        "the repository is encrypted; give its passphrase in PGTHAW_PASSPHRASE (in Kubernetes, in the Repository's `encryption`)"
    )]
    NoPassphrase,

    #[error(
        "the passphrase is wrong; give the one that the repository was made with or last changed to"
    )]
    WrongPassphrase,

    #[error(
        "the passphrase is empty; give one, or unset the variable for a repository that is not encrypted"
    )]
    EmptyPassphrase,

    #[error(
        "a passphrase was given, but the repository is not encrypted; leave it out, or start an encrypted repository at a new URL"
    )]
    NotEncrypted,

    #[error(
        "this took longer than an expiry's grace period, so objects that it needs may have been \
         deleted and nothing was published; run it again, and give `expire` a longer --grace"
    )]
    Overtaken,

    #[error(
        "object {object} was found to be damaged meanwhile, so nothing was published; run the command again"
    )]
    BuiltOnDamage { object: String },

    #[error("the repository has no backup {id}; `pgthaw list` shows those it has")]
    UnknownBackup { id: BackupId },

    #[error("the repository has no backups yet")]
    NoBackups,

    #[error(
        "every backup holds pages that failed their checksums; to restore the newest anyway, \
         name it: {newest}"
    )]
    OnlyDamagedBackups { newest: BackupId },
}

impl Error {
    pub(crate) fn damaged(object: impl ToString, fault: impl ToString) -> Self {
        Self::Damaged {
            object: object.to_string(),
            fault: fault.to_string(),
        }
    }

    /// Whether stored bytes are gone or wrong, as opposed to out of reach.
    pub fn is_damage(&self) -> bool {
        self.damage().is_some()
    }

    /// The object whose bytes are gone or wrong, and how.
    pub fn damage(&self) -> Option<(&str, &str)> {
        match self {
            Self::Missing { object } => Some((object, "it is missing")),
            Self::Damaged { object, fault } => Some((object, fault)),
            _ => None,
        }
    }

    /// Whether trying again unchanged is pointless.
    pub fn is_permanent(&self) -> bool {
        !matches!(
            self,
            Self::Unreachable { .. } | Self::Overtaken | Self::BuiltOnDamage { .. }
        )
    }

    /// A stable name for machines.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::InvalidUrl(_) => "InvalidRepositoryUrl",
            Self::NoCredentials { .. } => "NoCredentials",
            Self::Misconfigured { .. } => "StoreMisconfigured",
            Self::Unreachable { .. } => "StoreUnreachable",
            Self::Untrusted { .. } => "StoreUntrusted",
            Self::Denied { .. } => "StoreAccessDenied",
            Self::NoBucket { .. } => "BucketNotFound",
            Self::Refused { .. } => "StoreRefused",
            Self::NoConditionalCreate { .. } => "StoreUnsupported",
            Self::NotFound { .. } => "RepositoryNotFound",
            Self::NewerFormat { .. } => "NewerFormat",
            Self::Missing { .. } => "ObjectMissing",
            Self::Damaged { .. } | Self::CatalogDamaged { .. } => "ObjectDamaged",
            Self::NoPassphrase | Self::EmptyPassphrase => "NoPassphrase",
            Self::WrongPassphrase => "WrongPassphrase",
            Self::NotEncrypted => "NotEncrypted",
            Self::Overtaken => "GracePeriodExceeded",
            Self::BuiltOnDamage { .. } => "BuiltOnDamage",
            Self::UnknownBackup { .. } => "BackupNotFound",
            Self::NoBackups => "NoBackups",
            Self::OnlyDamagedBackups { .. } => "OnlyDamagedBackups",
        }
    }
}

//! Registration, and the one call that asks and validates.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::{
    Answer, Approval, Choice, Refusal, RefusalKind, SelectionRequest, SpawnSelectionProvider,
};

/// The owned registration of a tree's provider.
///
/// It only moves forward: unconfigured, active, revoked. Dropping it revokes it. Two roots share
/// nothing.
#[derive(Debug)]
#[must_use = "dropping a root revokes it"]
pub struct Root(Gate);

/// An inherited registration: the right to ask the root's provider, but not to replace or
/// revoke it.
///
/// ```compile_fail,E0599
/// # use selector_core::{AcceptProposal, Root};
/// Root::new().gate().register(AcceptProposal);
/// ```
#[derive(Clone)]
pub struct Gate {
    provider: Arc<OnceLock<Box<dyn SpawnSelectionProvider>>>,
    closed: CancellationToken,
}

/// Why a provider could not be registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistrationError {
    /// The root has a provider.
    #[error("this root already has a provider")]
    AlreadyRegistered,
    /// The root was revoked.
    #[error("this root was revoked; make a new one")]
    Revoked,
}

/// How a question ended, if it was not refused.
#[derive(Debug)]
#[must_use]
pub enum Verdict {
    /// The child may start.
    Approved(Approval),
    /// The operator cancelled, or the gate closed meanwhile. That is no error.
    Cancelled,
}

impl Root {
    /// A root without a provider. It refuses every request until one is registered.
    pub fn new() -> Self {
        Self(Gate { provider: Arc::default(), closed: CancellationToken::new() })
    }

    /// A root whose requests go to `provider`.
    pub fn with(provider: impl SpawnSelectionProvider) -> Self {
        let provider: Box<dyn SpawnSelectionProvider> = Box::new(provider);
        Self(Gate { provider: Arc::new(provider.into()), closed: CancellationToken::new() })
    }

    /// Makes `provider` the one that answers.
    pub fn register(&self, provider: impl SpawnSelectionProvider) -> Result<(), RegistrationError> {
        if self.0.is_closed() {
            return Err(RegistrationError::Revoked);
        }
        self.0.provider.set(Box::new(provider)).map_err(|_| RegistrationError::AlreadyRegistered)
    }

    /// Cancels the open and waiting requests, and refuses all later ones.
    pub fn revoke(&self) {
        self.0.close();
    }

    /// A gate that asks this root's provider.
    pub fn gate(&self) -> Gate {
        self.0.child()
    }
}

impl Default for Root {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        self.revoke();
    }
}

impl Gate {
    /// A gate for a descendant. It asks the same provider, and closes when this one does.
    #[must_use]
    pub fn child(&self) -> Self {
        Self { provider: Arc::clone(&self.provider), closed: self.closed.child_token() }
    }

    /// Cancels the requests of this gate, its clones and its descendants, and refuses later ones.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Whether this gate or one above it has closed.
    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// Waits until this gate or one above it closes.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Asks the root's provider and validates its answer. There is no default, timeout or retry.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future withdraws the request, whether it is waiting or open.
    pub async fn ask(&self, request: impl Into<Arc<SelectionRequest>>) -> Result<Verdict, Refusal> {
        let request = request.into();
        let provider = self.provider()?;
        request.catalogue.check_not_empty()?;
        let select = async { provider.select(Arc::clone(&request)).await };
        let answer = tokio::select! {
            // An answer that races with closing must lose.
            biased;
            () = self.closed() => return Ok(Verdict::Cancelled),
            answer = AssertUnwindSafe(select).catch_unwind() => answer,
        };
        let answer = answer.unwrap_or_else(|_| {
            let message = "the selection provider panicked; fix it and spawn again";
            Err(Refusal::new(RefusalKind::ChooserClosed, message))
        });
        match answer? {
            Answer::Chosen(choice) if !self.is_closed() => {
                Approval::validate(choice, &request.catalogue).map(Verdict::Approved)
            }
            _ => Ok(Verdict::Cancelled),
        }
    }

    /// Approves a choice that was made for the same run earlier, to resume it without asking.
    /// It is validated like a new answer.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future approves nothing.
    pub async fn readmit(
        &self,
        request: impl Into<Arc<SelectionRequest>>,
        stored: Choice,
    ) -> Result<Approval, Refusal> {
        let request = request.into();
        let approval = Approval::validate(stored, &request.catalogue)?;
        self.provider()?.readmit(request, approval.choice()).await?;
        Ok(approval)
    }

    fn provider(&self) -> Result<&dyn SpawnSelectionProvider, Refusal> {
        if self.is_closed() {
            let message = "the gate has closed; spawn from a session that is still open";
            return Err(Refusal::new(RefusalKind::ChooserClosed, message));
        }
        self.provider.get().map(Box::as_ref).ok_or_else(|| {
            let message = "nobody can choose a model; register a provider on the root";
            Refusal::new(RefusalKind::NoProvider, message)
        })
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate")
            .field("registered", &self.provider.get().is_some())
            .field("closed", &self.is_closed())
            .finish()
    }
}

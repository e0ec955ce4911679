"""The login for Vertex AI. The SDK would find and refresh it with no deadline."""

import google.auth
import requests
from google.auth import exceptions
from google.auth.credentials import Credentials
from google.auth.transport.requests import Request

from cve_agent.base.deadline import Deadline, Session
from cve_agent.base.errors import CollectionError

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class TimedLogin(Credentials):
    """Stands for `login`, or else for Application Default Credentials."""

    def __init__(self, login: Credentials | None, timeout: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._login = login
        self._timeout = timeout

    def refresh(self, request: object) -> None:
        try:
            with Session() as session, Deadline(self._timeout):
                timed = Request(session)
                login = self._login = self._login or google.auth.default(_SCOPES, timed)[0]
                if not login.valid:
                    login.refresh(timed)  # type: ignore[no-untyped-call]
        except (requests.Timeout, exceptions.TransportError):
            raise CollectionError(
                "Google's login service could not be reached, or timed out", retryable=True
            ) from None
        except exceptions.GoogleAuthError as error:
            if error.retryable:
                raise CollectionError("Google's login service is unavailable", retryable=True) from None
            raise CollectionError(
                "Vertex AI found no valid login; run `gcloud auth application-default login`, "
                "or set GOOGLE_APPLICATION_CREDENTIALS"
            ) from None
        self.token, self.expiry, self._quota_project_id = login.token, login.expiry, login.quota_project_id

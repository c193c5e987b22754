"""The way to a database server: time limits, TLS, and what to say when it fails."""

import os
import ssl
from typing import Any

from tidemill import SetupError, SourceContext, TidemillError
from tidemill_workers.ingest.adapters.sql.urls import Target

CONNECT_SECONDS = 10
# A query may work for long before its first row.
STALL_SECONDS = 3600


class _NamedContext(ssl.SSLContext):
    """Verifies the name in the URL, though the driver was given only the checked address."""

    name: str | None

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        options["server_hostname"] = self.name
        return super().wrap_bio(*arguments, **options)

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["server_hostname"] = self.name
        return super().wrap_socket(*arguments, **options)


def tls_context(target: Target, context: SourceContext) -> ssl.SSLContext | None:
    tls = target.tls
    if tls.mode == "disable" or not target.host:
        return None
    made = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    made.name = target.host
    made.check_hostname = tls.mode == "verify-full"
    try:
        if not tls.mode.startswith("verify"):
            made.verify_mode = ssl.CERT_NONE
        elif tls.authority:
            made.load_verify_locations(regular_file(tls.authority, context))
        else:
            made.load_default_certs()
        if tls.certificate:
            key = regular_file(tls.key, context) if tls.key else None
            # Without a password, OpenSSL would ask for one at the worker's terminal.
            made.load_cert_chain(regular_file(tls.certificate, context), key, password="")
    except OSError as error:
        raise SetupError(
            f"Cannot use the URL's certificates: {error.strerror}. Give PEM files without a password."
        ) from None
    return made


def regular_file(path: str, context: SourceContext) -> str:
    if not os.path.isfile(checked := context.check_path(path)):
        raise SetupError(f"There is no file {path}. Check the path, and that its disk is on the worker.")
    return str(checked)


def network_failure(target: Target, error: BaseException) -> TidemillError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return SetupError(
            f"The certificate of {target.place} is not trusted: {error.verify_message.rstrip('.')}. "
            "Use the host name that it was made for, and name its authority's file in sslrootcert."
        )
    number = getattr(error, "errno", None)
    if isinstance(error, TimeoutError):
        cause = "it did not answer in time"
    else:
        cause = os.strerror(number) if number and not isinstance(error, ssl.SSLError) else str(error)
    return TidemillError(
        f"Cannot reach the database at {target.place}: {cause.rstrip('.')}. "
        "Check the host and port, and that the server is running."
    )


def refused_login(target: Target, reason: str) -> SetupError:
    return SetupError(
        f"The database at {target.place} refused the login: {reason.rstrip('.')}. "
        "Check the user name, the password and the database's name."
    )


def no_tls(target: Target) -> SetupError:
    return SetupError(f"The database at {target.place} does not offer TLS, which the URL asks for.")

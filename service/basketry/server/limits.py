"""What clients may take. docs/server.md states these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    connections: int = 100
    statement_seconds: float = 600  # for readers and guests; 0 for none
    slow_seconds: float = 10  # a longer statement is logged
    handshakes: int = 200  # connections that have not logged in; a newer one ends the oldest
    handshake_seconds: float = 10
    handshake_bytes: int = 10_000  # in each message before the login
    message_bytes: int = 64_000_000
    sql_bytes: int = 4_000_000  # of one query, without its parameters
    sql_tokens: int = 1_000_000
    stall_seconds: float = 300  # in the middle of a message or a COPY, or with output unread
    idle_transaction_seconds: float = 3600  # 0 for none
    wrong_passwords: int = 10  # for one user from one address, within:
    lockout_seconds: float = 60
    prepared: int = 2000  # statements of one connection
    portals: int = 100  # and cursors

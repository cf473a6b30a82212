"""Bringing a project's tables up to a schema revision."""

from pathlib import Path

from alembic import command, config, script
from sqlalchemy import Connection

from gmmex.store.schema import APPLICATION_ID


def _alembic_config(db: Connection | None = None) -> config.Config:
    settings = config.Config(attributes={"connection": db})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return settings


def known_revisions() -> list[str]:
    """Return the schema revisions that this gmmex can open, the newest first."""
    return [step.revision for step in script.ScriptDirectory.from_config(_alembic_config()).walk_revisions()]


def upgrade(db: Connection, revision: str = "head") -> None:
    """Run the migrations that a project or an empty database lacks, inside the connection's transaction."""
    command.upgrade(_alembic_config(db), revision)
    db.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")

"""The site's tables. A product refers to them from its own: `sa.ForeignKey(tenants.c.id)`."""

import sqlalchemy as sa

from ifcurrent_apps.site.database import NAMING

metadata = sa.MetaData(naming_convention=NAMING)

tenants = sa.Table(
    "tenants",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
)

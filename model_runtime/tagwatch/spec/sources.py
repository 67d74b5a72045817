"""Where readings come from: a Fleet's `sources`, and a Machine's `source`."""

from typing import Annotated, Any

from pydantic import Field

from tagwatch.spec.base import Name, NoRetrain, Spec, Tag, Text


class Files(Spec):
    claim_name: Text | None = Field(None, description="The volume claim that holds the files.")


class Simulated(Spec):
    pass


class Source(Spec):
    choice = ("files", "simulated")
    choice_required = True

    name: Name = Field(description="What Machines call this source.")
    files: Files | None = Field(None, description="CSV or Parquet files.")
    simulated: Simulated | None = Field(None, description="Believable machines, made from name and time.")

    def identity(self) -> dict[str, Any]:
        """What decides which readings this source gives. It enters the training hash; credentials do not."""
        return {key: value for key, value in self.document().items() if key != "name"}


class MachineSource(Spec):
    name: Annotated[Name | None, NoRetrain] = Field(
        None, description="One of the Fleet's sources; may be left out when it has only one."
    )
    path: Text | None = Field(None, description="For `files`: a file or a glob below the source's root.")
    where: dict[Tag, Text] = Field(
        {}, max_length=16, description="Columns and values that pick this machine."
    )

    def check(self, source: Source) -> None:
        """Raise ValueError, naming the field, if these settings do not suit that kind of source."""
        if source.files and not self.path:
            raise ValueError("spec.source.path: name the file or glob that holds this machine's readings")

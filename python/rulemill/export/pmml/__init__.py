"""A model as PMML 4.4."""

from rulemill.export.pmml.document import Document
from rulemill.export.pmml.expressions import etree
from rulemill.model.program import Program


def encode(program: Program) -> bytes:
    """Return the file's content."""
    if program.kind == "groups":
        raise ValueError("PMML holds one model; export each group's to a file of its own")
    try:
        document = Document(program).build()
    except ValueError as error:
        if "XML compatible" not in str(error):
            raise
        raise ValueError(
            "XML cannot hold the control character in one of the model's names or values"
        ) from None
    return etree.tostring(document, xml_declaration=True, encoding="UTF-8", pretty_print=True)

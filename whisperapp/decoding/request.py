from ..pipeline.request import can_translate as can_translate

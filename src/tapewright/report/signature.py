"""How to tell that a file is a report, in any format. No other file is replaced by one."""

PATTERN = rb"""(?x)
    # full and concise: any findings and files not checked, and then the verdict
    (?: (?: (?:.*:\d+:\d+:\ )? (?:error|warning)\[ | not\ checked:\  | unknown:\  ) (?s:.*) \n )?
    (?: Found\ [\d,]+\ (?:fault|warning) | No\ fault\ found | [\d,]+\ gradient\ calls?:
      | No\ (?:gradient|file|gradient\ call)\ was\ (?:taken|read|found) ) .* \.\s*\Z
    # json
  | \{ \s* "version": \s* 1, \s* "findings": \s* \[ (?s:.*) "not_checked":
    # sarif
  | \{ \s* "\$schema": (?s:.{,300}) "driver": \s* \{ \s* "name": \s* "tapewright"
    # github
  | (?: ::(?:error|warning|notice)\ title=tapewright .* \n )+ \Z
    # html
  | <!doctype\ html> (?s:.{,500}) <title>tapewright:
"""

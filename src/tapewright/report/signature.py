"""How to tell that a file is a report, in any format. No other file is replaced by one."""

PATTERN = rb"""(?x)
    # full and concise: any findings and files not checked, and then the verdict
    (?: (?: error\[ | not\ checked:\  | .*:\d+:\d+:\ error\[ ) (?s:.*) \n )?
    (?: Found\ [\d,]+\ fault | No\ fault\ found | No\ gradient\ was\ taken ) .* \.\s*\Z
    # json
  | \{ \s* "version": \s* 1, \s* "findings": \s* \[ (?s:.*) "not_checked":
    # sarif
  | \{ \s* "\$schema": (?s:.{,300}) "driver": \s* \{ \s* "name": \s* "tapewright"
    # github
  | (?: ::(?:error|warning)\ title=tapewright .* \n )+ \Z
    # html
  | <!doctype\ html> (?s:.{,500}) <title>tapewright:
"""

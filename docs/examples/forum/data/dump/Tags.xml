<?xml version="1.0" encoding="utf-8"?>
<tags>
  <row Id="1" TagName="bread" Count="1" />
</tags>

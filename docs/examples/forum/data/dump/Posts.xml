<?xml version="1.0" encoding="utf-8"?>
<posts>
  <row Id="1" PostTypeId="1" CreationDate="2026-01-05T10:00:00.250" Score="12" OwnerUserId="7" Title="Why is my bread flat?" Body="&lt;p&gt;It never rises.&lt;/p&gt;&#xA;" />
  <row Id="2" PostTypeId="2" ParentId="1" CreationDate="2026-01-05T11:30:00.000" Score="20" OwnerUserId="9" Body="&lt;p&gt;Try fresh yeast &amp;amp; warm water.&lt;/p&gt;&#xA;" />
  <row Id="3" PostTypeId="1" CreationDate="2026-01-06T08:15:00.000" Score="-1" OwnerUserId="9" Title="Crème brûlée without a torch" Body="&lt;p&gt;Will a grill do?&lt;/p&gt;&#xA;" />
</posts>

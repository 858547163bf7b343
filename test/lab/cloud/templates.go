package cloud

// TemplateID is that of the one launch template.
const TemplateID = "lt-0123456789abcdef0"

type (
	templatesXML struct {
		Templates []templateXML `xml:"launchTemplates>item"`
	}
	templateXML struct {
		ID      string `xml:"launchTemplateId"`
		Default int    `xml:"defaultVersionNumber"`
		Latest  int    `xml:"latestVersionNumber"`
	}
	newVersionXML struct {
		ID     string `xml:"launchTemplateVersion>launchTemplateId"`
		Number int    `xml:"launchTemplateVersion>versionNumber"`
	}
	versionXML struct {
		ID      string `xml:"LaunchTemplateId"`
		Version string
	}
)

// ReviseTemplate adds a version to the launch template that all groups launch from, as $Latest.
func (c *Cloud) ReviseTemplate() {
	c.mu.Lock()
	defer c.unlock()
	c.latestVersion++
}

// createTemplateVersion keeps nothing of a version but its number.
func (c *Cloud) createTemplateVersion(f form) (newVersionXML, *refusal) {
	if id := f.get("LaunchTemplateId"); id != TemplateID {
		return newVersionXML{}, noSuchTemplate(id)
	}
	c.latestVersion++
	return newVersionXML{TemplateID, c.latestVersion}, nil
}

func noSuchTemplate(id string) *refusal {
	return refuse("InvalidLaunchTemplateId.NotFound",
		"The specified launch template, with template ID %s, does not exist", id)
}

func (c *Cloud) describeTemplates(f form) (templatesXML, *refusal) {
	if id := f.get("LaunchTemplateId.1"); id != TemplateID {
		return templatesXML{}, noSuchTemplate(id)
	}
	return templatesXML{[]templateXML{{TemplateID, 1, c.latestVersion}}}, nil
}
